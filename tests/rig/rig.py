"""Start and stop the namespace, the adb server and the devices. Linux and root only."""

import ctypes
import fcntl
import os
import shlex
import shutil
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import adbutils
import psutil

from tests.rig.relay import Relay

ADB = Path(adbutils.__file__).with_name("binaries") / "adb"
SERVER_PORT = 15037
_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_CPU = "sys/devices/system/cpu"
# Made up for the rig, in the layouts that Android prints.
THERMAL = """IsStatusOverride: false
Thermal Status: {status}
Cached temperatures:
\tTemperature{{mValue=99.0, mType=0, mName=cpu0, mStatus=0}}
HAL Ready: true
Current temperatures from HAL:
\tTemperature{{mValue={celsius}, mType=0, mName=cpu0, mStatus=0}}
Current cooling devices from HAL:
"""
BATTERY = "Current Battery Service state:\n  USB powered: true\n  level: {level}\n  scale: 100\n  temperature: 291\n"
# Under qemu a runtime takes the host's /proc/cpuinfo for its own, and crashes.
_ARM_CPU = """processor\t: {core}
Features\t: fp asimd half thumb fastmult vfp edsp neon vfpv3 vfpv4 idiva idivt
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4

"""
_QEMU = {"arm64-v8a": ("qemu-aarch64", r"\x02", r"\xb7"), "armeabi-v7a": ("qemu-arm", r"\x01", r"\x28")}


def write_whole(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    draft.write_text(text)
    draft.replace(path)


class Device:
    """Its fast core is core 0, and it lists a core 999 that no process can be pinned to."""

    def __init__(self, rig, number, image, abi="x86_64", qemu=None, environment=None):
        self._rig = rig
        self.number = number
        self.abi = abi
        self.serial = f"127.0.0.1:{5600 + number}"
        self.folder = rig.folder / f"device{number}"
        self.data = self.folder / "data"
        self.ours = self.data / "local/tmp/tflite-harness"
        (self.data / "local/tmp").mkdir(parents=True)
        for name in ("possible", "online", "kernel_max"):
            write_whole(self.folder / _CPU / name, "7\n" if name == "kernel_max" else "0-1\n")
        write_whole(self.folder / "cpuinfo", "".join(_ARM_CPU.format(core=core) for core in range(2)))
        self.relay = Relay(rig.socket, 5600 + number, 5700 + number)
        rig.stack.callback(self.relay.close)
        self.reset()
        self._boot(image, qemu, environment or {})
        rig.connect(self.serial)

    def reset(self):
        self.relay.plugged, self.relay.frozen, self.relay.bytes_to_device = True, False, 0
        cores = {0: 2800000, 1: 1800000, **({} if self.abi in _QEMU else {999: 1800000})}
        for core, khz in cores.items():
            write_whole(self.folder / _CPU / f"cpu{core}/cpufreq/cpuinfo_max_freq", f"{khz}\n")
        shutil.rmtree(self.folder / _CPU / "cpufreq", ignore_errors=True)
        write_whole(self.folder / _CPU / "present", ",".join(map(str, cores)) + "\n")
        for stale in (self.data / "rig").glob("*"):
            stale.unlink()
        self.set_properties()
        self.set("dumpsys-thermalservice", THERMAL.format(status=0, celsius=41.5))
        self.set("dumpsys-battery", BATTERY.format(level=80))
        self.set("dumpsys-power", "  mWakefulness=Awake\n")
        self.set("setting-low_power", "0\n")
        self.set("logcat", "")
        self.set("getconf-PAGESIZE", "4096\n")
        self.set("calls", "")
        for path in (self.data / "rig/calls", self.data / "local/tmp"):
            os.chown(path, 2000, 2000)

    def set(self, name, text):
        write_whole(self.data / "rig" / name, text)

    def set_cpu_file(self, name, text):
        write_whole(self.folder / _CPU / name, text)

    def set_properties(self, **changes):
        properties = {
            "ro.product.manufacturer": "Rig",
            "ro.product.model": f"Phone {self.number}",
            "ro.soc.model": "R1",
            "ro.serialno": f"RIG{self.number}",
            "ro.build.version.release": "14",
            "ro.build.version.sdk": "34",
            "ro.build.fingerprint": "rig/phone:14/1",
            "ro.product.cpu.abilist": self.abi,
            **{key.replace("_", "."): value for key, value in changes.items()},
        }
        self.set("getprop", "".join(f"[{key}]: [{value}]\n" for key, value in properties.items()))

    def _boot(self, image, qemu, variables):
        root, folder = shlex.quote(str(image)), shlex.quote(str(self.folder))
        steps = [
            f"mount --bind {folder}/data {root}/data",
            f"mount --bind {folder}/sys {root}/sys",
            f"mount -t proc proc {root}/proc",
            f"mount -t tmpfs -o mode=755 dev {root}/dev",
            *(f"touch {root}/dev/{n}; mount --bind /dev/{n} {root}/dev/{n}" for n in ("null", "zero", "urandom")),
            f"mkdir {root}/dev/pts; mount -t devpts -o newinstance,ptmxmode=666 pts {root}/dev/pts",
            f"ln -s pts/ptmx {root}/dev/ptmx",
        ]
        namespaces = ["--mount", "--pid", "--fork", "--kill-child"]
        if self.abi in _QEMU:
            steps += [f"mount --bind {folder}/cpuinfo {root}/proc/cpuinfo", *self._emulation(qemu)]
        environment = f"PATH=/system/bin LD_PRELOAD=/lib/confine_adbd.so RIG_LISTEN=tcp:localhost:{5700 + self.number}"
        environment += "".join(f" {name}={shlex.quote(value)}" for name, value in variables.items())
        adbd = f"chroot --userspec=2000:2000 {root} /system/bin/env -i {environment} /usr/sbin/adbd"
        # The shell stays as process 1: --kill-child stops working once that process has changed its user.
        script = "; ".join(["set -e", *steps, f"{adbd} & wait"])
        if self.abi in _QEMU:
            self._process = self._rig.start_mapped(["unshare", *namespaces, "sh", "-c", script], self.folder / "log")
        else:
            self._process = self._rig.start(["unshare", *namespaces, "sh", "-c", script], self.folder / "log")

    def _emulation(self, qemu):
        """binfmt_misc mounted in a user namespace of its own (Linux 6.7) changes nothing for the host."""
        program, width, machine = _QEMU[self.abi]
        magic = rf"\x7fELF{width}" + r"\x00" * 13 + machine
        mask = r"\xff" * 5 + r"\x00" * 13 + r"\xff"
        folder = shlex.quote(str(self.folder / "binfmt"))
        rule = shlex.quote(f":{program}:M::{magic}:{mask}:{(qemu / 'usr/bin' / program).resolve()}:F")
        return [f"mkdir {folder}; mount -t binfmt_misc none {folder}", f"printf %s {rule} >{folder}/register"]

    def processes(self):
        """Command lines of what runs on the device, other than adbd and process 1."""
        found = []
        for process in psutil.Process(self._process.pid).children(recursive=True):
            try:
                if (words := process.cmdline()) and "adbd" not in " ".join(words):
                    found.append((process, " ".join(words)))
            except psutil.NoSuchProcess:
                continue
        return found

    def mount_small_disk(self, size):
        """Until unmount_small_disk."""
        self._in_mounts(f"mount -t tmpfs -o size={size},mode=777 small")

    def unmount_small_disk(self):
        self._in_mounts("umount --lazy")

    def _in_mounts(self, command):
        adbd = next(p for p in psutil.Process(self._process.pid).children(recursive=True) if p.name() == "adbd")
        place = f"{adbd.cwd()}/data/local/tmp"
        subprocess.run(["nsenter", f"--target={self._process.pid}", "--mount", *command.split(), place], check=True)


class Rig:
    """One thread lives in the new network namespace. Every socket and process of the rig comes from it."""

    def __init__(self, folder):
        self.folder = folder
        self.stack = ExitStack()
        self._inside = self.stack.enter_context(ThreadPoolExecutor(1))
        self.namespace = self._inside.submit(self._enter_namespace).result()
        self.enter = ["nsenter", f"--net={self.namespace}"]
        self.environment = {"ANDROID_ADB_SERVER_PORT": str(SERVER_PORT), "ADBUTILS_ADB_PATH": str(ADB)}
        self.start_server(SERVER_PORT)

    def start_server(self, port):
        home = str(self.folder)
        quiet = {"ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0", "HOME": home, "TMPDIR": home}
        log = self.folder / f"server-{port}.log"
        return self.start([ADB, "-L", f"tcp:localhost:{port}", "server", "nodaemon"], log, quiet)

    @staticmethod
    def _enter_namespace():
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "cannot make a network namespace")
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", _IFF_UP))
        return f"/proc/{Path('/proc/thread-self').readlink()}/ns/net"

    def socket(self):
        return self._inside.submit(socket.socket).result()

    def start(self, command, log, environment=None, stdin=subprocess.DEVNULL):
        # It dies with the thread that started it, so a killed test run leaves no adbd behind.
        command = ["setpriv", "--pdeathsig", "KILL", *command]
        with log.open("w") as stream:
            options = {"env": {**os.environ, **(environment or {})}, "stdin": stdin, "stdout": stream, "stderr": stream}
            process = self._inside.submit(subprocess.Popen, command, start_new_session=True, **options).result()
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def start_mapped(self, command, log):
        """In a new user namespace with the same users as this one."""
        process = self.start(
            ["unshare", "--user", "sh", "-c", 'read _; exec "$@"', "sh", *command], log, stdin=subprocess.PIPE
        )
        while Path(f"/proc/{process.pid}/ns/user").readlink() == Path("/proc/self/ns/user").readlink():
            time.sleep(0.01)
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{process.pid}/{name}").write_text("0 0 65536")
        process.stdin.close()
        return process

    def ask(self, request, port=SERVER_PORT):
        with self.socket() as stream:
            stream.settimeout(20)
            if stream.connect_ex(("127.0.0.1", port)):
                return ""
            stream.sendall(f"{len(request):04x}{request}".encode())
            return stream.makefile().read()

    def is_listening(self, port):
        with self.socket() as stream:
            return stream.connect_ex(("127.0.0.1", port)) == 0

    def connect(self, serial, port=SERVER_PORT):
        deadline = time.monotonic() + 30
        while f"{serial}\tdevice" not in self.ask("host:devices", port):
            assert time.monotonic() < deadline, [log.read_text() for log in self.folder.rglob("*log")]
            self.ask(f"host:disconnect:{serial}", port)
            self.ask(f"host:connect:{serial}", port)
            time.sleep(0.05)

    def close(self):
        self.stack.close()
