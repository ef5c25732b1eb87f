"""The cable to one adbd or sshd: it can be pulled, at once or after so many bytes."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, make_socket, port, device_port):
        self._make_socket = make_socket
        self.device_port = device_port
        self._listener = make_socket()
        self._listener.bind(("127.0.0.1", port))
        self._listener.listen()
        self._open = []
        self.plugged = True
        self.frozen = False
        self.bytes_to_device = self.connections = 0
        self.pull_at_bytes = None
        # The cable slips, and is back at once, as the service with this number is opened or first answers.
        self.slip_at_service = None
        self.slip_on_answer = False
        # Every service that the server has opened on the device, such as sync: or shell,v2,raw:COMMAND.
        self.services = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                server = self._listener.accept()[0]
                device = self._make_socket()
                self._open += [server, device]
                self.connections += 1
                if not self.plugged or device.connect_ex(("127.0.0.1", self.device_port)):
                    server.close()
                    continue
                for end in (server, device):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for pair in ((server, device, True), (device, server, False)):
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _packets(self, stream):
        # adb's: a header of 24 bytes that starts with the command and holds the data's length at byte 12.
        while len(header := stream.read(24)) == 24:
            yield header, stream.read(int.from_bytes(header[12:16], "little"))

    def _carry(self, source, sink, to_device):
        with contextlib.suppress(OSError), source.makefile("rb") as stream:
            for header, data in self._packets(stream):
                if to_device:
                    self.bytes_to_device += len(data)
                    self.services += [data.rstrip(b"\0").decode()] if header.startswith(b"OPEN") else []
                    if self.pull_at_bytes is not None and self.bytes_to_device > self.pull_at_bytes:
                        self.pull_at_bytes = None
                        self.pull()
                if self._slips(header, to_device):
                    self.slip_at_service = None
                    self.pull()
                    self.plugged = True
                if not self.frozen:
                    sink.sendall(header + data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def _slips(self, header, to_device):
        if self.slip_at_service is None or len(self.services) <= self.slip_at_service:
            return False
        return not self.slip_on_answer or (not to_device and header.startswith(b"WRTE"))

    def pull(self):
        self.plugged = False
        ends, self._open = self._open, []
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def close(self):
        self.pull()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


class PlainRelay(Relay):
    """For a stream that it cannot read."""

    def _packets(self, stream):
        while data := stream.read1(1 << 16):
            yield b"", data
