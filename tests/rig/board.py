"""A Linux board: Debian's sshd and Python, with Buildroot's BusyBox for tools and tflite-runtime as its runtime."""

import os
import shlex
import shutil
import subprocess
import time
from contextlib import contextmanager

import psutil

from tests.rig.relay import PlainRelay
from tests.rig.rig import write_whole
from tests.support import ASSETS

USER_ID = 2100
# With a space and a quote, as a path that is not ours may have.
HOME = "/home/pi's home"
_SSHD_CONFIG = """ListenAddress 127.0.0.1:{port}
HostKey /etc/host_key
AuthorizedKeysFile /etc/authorized_keys
Banner /etc/banner
PasswordAuthentication no
KbdInteractiveAuthentication no
StrictModes no
PidFile none
SetEnv PATH=/opt/bin
"""
# Of the tools for files, text and processes that Debian's BusyBox has, Buildroot's configuration leaves these out.
_NOT_IN_BUILDROOT = {"expand", "groups", "ionice", "rev", "shuf", "stat", "tac", "taskset", "timeout", "unexpand"}
# As bash reads .bashrc for a command that comes over SSH.
_LOGIN_SHELL = '#!/bin/busybox sh\n. /etc/profile\nexec /bin/busybox sh "$@"\n'


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path.with_name(f"{path.name}.pub").read_text()


class Board:
    def __init__(self, rig, number=1):
        self.folder = rig.folder / f"board{number}"
        self.port = 2200 + number
        self.name = f"ssh://pi@127.0.0.1:{self.port}"
        self.home = self.folder / HOME.lstrip("/")
        self.ours = self.home / ".cache/tflite-harness-device"
        self.client = self.folder / "client"
        self._lay_out(number)
        self.relay = PlainRelay(rig.socket, self.port, 2300 + number)
        rig.stack.callback(self.relay.close)
        self.reset()
        self._process = rig.start(self._boot_command(), self.folder / "log")
        while not rig.is_listening(2300 + number):
            assert self._process.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.02)

    def _lay_out(self, number):
        for name in ("etc", "root", "tmp", "run/sshd", "opt/bin", "bin", "client", "dev", "proc"):
            (self.folder / name).mkdir(parents=True)
        self.home.mkdir(parents=True)
        os.chown(self.home, USER_ID, USER_ID)
        (self.folder / "tmp").chmod(0o1777)
        shutil.copy(ASSETS / "board/bin/busybox", self.folder / "bin")
        (self.folder / "bin/sh").symlink_to("busybox")
        for applet in subprocess.check_output([self.folder / "bin/busybox", "--list"], text=True).split():
            if applet not in _NOT_IN_BUILDROOT:
                (self.folder / "opt/bin" / applet).symlink_to("/bin/busybox")
        self.write("opt/login", _LOGIN_SHELL, executable=True)
        users = f"root:x:0:0::/:/bin/sh\nsshd:x:99:99::/:/bin/sh\npi:*:{USER_ID}:{USER_ID}::{HOME}:/opt/login\n"
        self.write("etc/passwd", users)
        self.write("etc/machine-id", f"{number:032x}\n")
        self.write("etc/sshd_config", _SSHD_CONFIG.format(port=2300 + number))
        self.host_key = make_key(self.folder / "etc/host_key")
        self.user_key = make_key(self.client / "key")
        # ssh finds its user's configuration by the account and not by HOME, so it has to be told of another.
        config = {"IdentityFile": "key", "UserKnownHostsFile": "known_hosts", "GlobalKnownHostsFile": "no_hosts"}
        self._config = "".join(f'{key} "{self.client / name}"\n' for key, name in config.items())
        command = shlex.join([shutil.which("ssh"), "-F", str(self.client / "config")])
        self.write("client/ssh", f'#!/bin/sh\nexec {command} "$@"\n', executable=True)

    def _boot_command(self):
        root, image = shlex.quote(str(self.folder)), shlex.quote(str(ASSETS / "board"))
        packages = shlex.quote(str(ASSETS / "tflite-runtime/lib/python3.11/site-packages"))
        steps = [
            *(f"mkdir {root}/{n}; mount -o bind,ro {image}/{n} {root}/{n}" for n in ("usr", "lib", "lib64")),
            f"mkdir {root}/opt/packages; mount -o bind,ro {packages} {root}/opt/packages",
            f"mount -t proc proc {root}/proc",
            *(f"touch {root}/dev/{n}; mount --bind /dev/{n} {root}/dev/{n}" for n in ("null", "zero", "urandom")),
            f"mkdir {root}/dev/pts; mount -t devpts -o newinstance,ptmxmode=666 pts {root}/dev/pts",
            f"ln -s pts/ptmx {root}/dev/ptmx",
            f"chroot {root} /usr/sbin/sshd -D -e -f /etc/sshd_config & wait",
        ]
        return ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", "; ".join(["set -e", *steps])]

    @property
    def environment(self):
        return {"PATH": f"{self.client}{os.pathsep}{os.environ['PATH']}"}

    def write(self, name, text, executable=False):
        write_whole(self.folder / name, text)
        (self.folder / name).chmod(0o755 if executable else 0o644)

    def set_flags(self, flags):
        self.write("opt/bin/vcgencmd", f"#!/bin/sh\necho throttled={flags:#x}\n", executable=True)

    def configure_client(self, lines=""):
        self.write("client/config", f"{lines}\nHost *\nIdentitiesOnly yes\nIdentityAgent none\n{self._config}")

    def reset(self):
        self.relay.plugged, self.relay.frozen, self.relay.bytes_to_device = True, False, 0
        self.relay.connections = 0
        self.configure_client()
        self.write("client/known_hosts", f"[127.0.0.1]:{self.port} {self.host_key}")
        self.write("etc/authorized_keys", self.user_key)
        self.write("etc/banner", "Authorised use only.\n")
        self.write("etc/profile", "echo Welcome; printf 'no newline'; echo 'a warning' >&2\n")
        python = '#!/bin/sh\nPYTHONPATH=/opt/packages exec /usr/bin/python3.11 "$@"\n'
        self.write("opt/bin/python3", python, executable=True)
        # Made up for the rig, in the layouts that a Raspberry Pi has.
        self.write("sys/firmware/devicetree/base/model", "Raspberry Pi 4 Model B Rev 1.4\0")
        self.write("sys/firmware/devicetree/base/compatible", "raspberrypi,4-model-b\0brcm,bcm2711\0")
        self.write("sys/class/thermal/thermal_zone0/type", "cpu-thermal\n")
        self.write("sys/class/thermal/thermal_zone0/temp", "48686\n")
        for name in ("present", "possible", "online"):
            self.write(f"sys/devices/system/cpu/{name}", "0-1\n")
        for core in (0, 1):
            self.write(f"sys/devices/system/cpu/cpu{core}/cpufreq/cpuinfo_max_freq", "1800000\n")
        for name, text in {"related_cpus": "0 1\n", "scaling_max_freq": "1800000\n"}.items():
            self.write(f"sys/devices/system/cpu/cpufreq/policy0/{name}", text)
        self.set_flags(0)

    def processes(self):
        """Each that runs as the board's user, with its command line. sshd's own are left out."""
        found = []
        for process in psutil.Process(self._process.pid).children(recursive=True):
            try:
                if process.uids().real == USER_ID and "sshd" not in process.name() and (words := process.cmdline()):
                    found.append((process, " ".join(words)))
            except psutil.NoSuchProcess:
                continue
        return found

    @contextmanager
    def home_mounted(self, options):
        """As an empty disk with those options."""
        self._in_mounts("mount", "-t", "tmpfs", "-o", f"{options},uid={USER_ID}", "home")
        try:
            yield
        finally:
            self._in_mounts("umount", "--lazy")

    def _in_mounts(self, *command):
        subprocess.run(["nsenter", f"--target={self._process.pid}", "--mount", *command, self.home], check=True)
