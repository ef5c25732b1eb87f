"""Requests to the adb server, shell commands and pushes, with deadlines and true exit statuses.

adbutils' own `shell` hides a dropped connection, `shell2` cannot stream, and `push` writes with `send`, which
may write only part of its data once the socket has a timeout. It also takes longer to import than a device takes to
answer. So the three small protocols are spoken here, and adbutils only starts a server where none is running.
"""

import contextlib
import os
import re
import socket
import stat
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator

from harness.errors import HarnessError, reason
from harness.progress import Progress
from harness.storage.files import HashedFile
from harness.targets.adb.android_sdk import find_adb
from harness.targets.adb.listing import Listed, parse_devices
from harness.targets.addresses import AdbAddress
from harness.targets.base import DeviceLostError
from harness.targets.process import Exit, Process
from harness.targets.shell.interface import Answer, Shell, exit_of

_ANSWER_LIMIT_S = 10
_START_LIMIT_S = 20
# A slow flash chip can stall a push for a while.
_PUSH_IDLE_LIMIT_S = 30
_PUSH_CHUNK_BYTES = 64 * 1024
# Old adbd's buffer holds no more, header included.
_STDIN_CHUNK_BYTES = 4000
_STDIN, _STDOUT, _STDERR, _EXIT = range(4)
_NETWORK_SERIAL = re.compile(r"[\w.\[\]:-]+:[0-9]+")
_LINK_ERRORS = (OSError, EOFError, ValueError, subprocess.SubprocessError)


def _server_address() -> tuple[str, int]:
    """From adb's own variables, or adbutils' one for the host."""
    get = os.environ.get
    host, _, port = get("ADB_SERVER_SOCKET", "").removeprefix("tcp:").rpartition(":")
    host = host or get("ANDROID_ADB_SERVER_ADDRESS") or get("ANDROID_ADB_SERVER_HOST") or "127.0.0.1"
    port = port or get("ANDROID_ADB_SERVER_PORT") or "5037"
    if not port.isdecimal() or not 0 < int(port) < 65536:
        raise HarnessError(
            f"'{port}' is no port for the adb server. Check ADB_SERVER_SOCKET and ANDROID_ADB_SERVER_PORT."
        )
    return host, int(port)


def _start_server() -> None:
    """The SDK's adb comes before the one in adbutils. One of another version would restart the SDK's server."""
    import adbutils

    try:
        adb = os.environ.get("ADBUTILS_ADB_PATH") or find_adb() or adbutils.adb_path()
    except adbutils.AdbError as error:
        raise FileNotFoundError from error
    subprocess.run([adb, "start-server"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, timeout=_START_LIMIT_S)


class Server:
    def __init__(self, address: AdbAddress | None = None) -> None:
        """Without an address it is the server that adb itself would use."""
        self._address = address
        host, port = (address.host, address.port) if address else _server_address()
        self._remote = address is not None or host not in ("127.0.0.1", "localhost")
        self._host_and_port = host, port

    def name_of(self, serial: str) -> str:
        """As --device takes it. Two servers can each have a device with one serial."""
        return f"{self._address}/{serial}" if self._address else serial

    def _connect(self) -> socket.socket:
        try:
            return socket.create_connection(self._host_and_port, _ANSWER_LIMIT_S)
        except OSError:
            # A server that was started here would not be the one meant.
            if self._remote:
                raise
        _start_server()
        return socket.create_connection(self._host_and_port, _ANSWER_LIMIT_S)

    def request(self, *commands: str) -> socket.socket:
        """A socket on which each command has been accepted."""
        stream = self._connect()
        try:
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for command in map(str.encode, commands):
                stream.sendall(b"%04x%s" % (len(command), command))
                if (status := _receive(stream, 4)) != b"OKAY":
                    raise ConnectionError(
                        _receive_text(stream) if status == b"FAIL" else "it does not speak as adb does"
                    )
        except BaseException:
            stream.close()
            raise
        return stream

    def devices(self) -> list[Listed]:
        try:
            with self.request("host:devices") as stream:
                return parse_devices(_receive_text(stream))
        except _LINK_ERRORS as error:
            if isinstance(error, FileNotFoundError):
                raise HarnessError(
                    "There is no adb on this machine. Install it (apt install adb, or brew install "
                    "android-platform-tools), or set ANDROID_HOME or ADBUTILS_ADB_PATH."
                ) from error
            host, port = self._host_and_port
            command = f"adb -H {host} -P {port} devices" if self._address else "adb devices"
            raise HarnessError(
                f"Cannot reach the adb server at {host}:{port}: {reason(error)}. Check that `{command}` works."
            ) from error

    def connect(self, serial: str) -> None:
        """For a device on the network. Whether it worked shows in the list of devices."""
        if _NETWORK_SERIAL.fullmatch(serial):
            with contextlib.suppress(*_LINK_ERRORS), self.request(f"host:connect:{serial}") as stream:
                _receive(stream, 4)


def _receive(stream: socket.socket, size_bytes: int) -> bytes:
    data = bytearray()
    while len(data) < size_bytes:
        if sys.platform == "linux":
            # The server holds each small write until the last is acknowledged, which Linux delays by 40 ms.
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        if not (chunk := stream.recv(size_bytes - len(data))):
            raise EOFError("the connection closed")
        data += chunk
    return bytes(data)


def _receive_text(stream: socket.socket) -> str:
    """Its length comes first, in four hexadecimal digits."""
    return _receive(stream, int(_receive(stream, 4), 16)).decode(errors="replace")


class ShellProcess(Process):
    """Version 2 of adb's shell protocol: packets of a kind, a length and data."""

    def __init__(self, stream: socket.socket) -> None:
        super().__init__()
        self._stream = stream
        self._pump = threading.Thread(target=self._run, daemon=True)
        self._pump.start()

    def _run(self) -> None:
        exit = Exit()
        with contextlib.suppress(OSError, EOFError):
            while not exit.known:
                # The socket's timeout is for writes and half packets. Whoever reads sets the limit on silence.
                try:
                    kind = _receive(self._stream, 1)[0]
                except TimeoutError:
                    continue
                data = _receive(self._stream, int.from_bytes(_receive(self._stream, 4), "little"))
                if kind == _STDOUT:
                    self._on_stdout(data)
                elif kind == _STDERR:
                    self._on_stderr(data)
                elif kind == _EXIT:
                    exit = exit_of(data[0])
        self._end(exit)

    def send(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            for start in range(0, len(data), _STDIN_CHUNK_BYTES):
                chunk = data[start : start + _STDIN_CHUNK_BYTES]
                self._stream.sendall(struct.pack("<BI", _STDIN, len(chunk)) + chunk)

    def close(self) -> None:
        # adbd then hangs up on the process and closes its stdin.
        with contextlib.suppress(OSError):
            self._stream.shutdown(socket.SHUT_RDWR)
        self._pump.join(_ANSWER_LIMIT_S)
        self._stream.close()


class Link(Shell):
    file_mode = "755"

    def __init__(self, server: Server, serial: str, progress: Progress) -> None:
        super().__init__(server.name_of(serial), progress)
        self._server = server
        self._serial = serial

    def reconnect(self) -> None:
        self._server.connect(self._serial)

    @contextlib.contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except _LINK_ERRORS as error:
            raise DeviceLostError(reason(error).splitlines()[0]) from error

    def _open(self, service: str) -> socket.socket:
        with self._faults():
            return self._server.request(f"host:transport:{self._serial}", service)

    def has_shell_v2(self) -> bool:
        with self._faults(), self._server.request(f"host-serial:{self._serial}:features") as stream:
            return "shell_v2" in _receive_text(stream)

    def start(self, script: str) -> Process:
        return ShellProcess(self._open(f"shell,v2,raw:{script}"))

    def try_run(self, script: str, limit_s: float) -> Answer:
        # adbd hangs up on the shell alone, and a stuck dumpsys would outlive it.
        return super().try_run(f"trap 'kill -9 -$$' HUP; (\n{script}\n) & wait $!", limit_s)

    def push(self, file: HashedFile, destination: str, report: Callable[[int], None]) -> None:
        """adb's sync protocol: SEND, any number of DATA, DONE; the answer is OKAY or FAIL."""
        file.require_unchanged()
        header = f"{destination},{stat.S_IFREG | 0o755}".encode()
        with file.path.open("rb") as source, self._open("sync:") as stream, self._faults():
            stream.settimeout(_PUSH_IDLE_LIMIT_S)
            stream.sendall(_packet(b"SEND", header))
            while chunk := source.read(_PUSH_CHUNK_BYTES):
                self.progress.pause()
                stream.sendall(_packet(b"DATA", chunk))
                report(source.tell())
            stream.sendall(struct.pack("<4sI", b"DONE", int(time.time())))
            word, length = struct.unpack("<4sI", _receive(stream, 8))
            if word != b"OKAY":
                refusal = _receive(stream, length).decode(errors="replace")
                raise HarnessError(f"the device refused {file.path.name}: {refusal}. Check its storage.")
        file.require_unchanged()


def _packet(word: bytes, data: bytes) -> bytes:
    return struct.pack("<4sI", word, len(data)) + data
