"""The two forms of --device that name another machine. Pure functions."""

import re

from harness.errors import HarnessError
from harness.record import Record

SSH, ADB = "ssh://", "adb://"
# ssh hands both to a shell in a ProxyCommand, and takes a leading dash for an option. So only plain names pass.
_USER = r"(?P<user>[A-Za-z0-9_][A-Za-z0-9_.@-]*)"
_HOST = r"(?:(?P<host>[A-Za-z0-9_][A-Za-z0-9_.-]*)|\[(?P<ipv6>[0-9A-Fa-f:.]+(?:%[A-Za-z0-9]+)?)\])"
_PORT = r":(?P<port>[0-9]{1,5})"


class SshAddress(Record):
    user: str | None
    host: str
    port: int | None

    @property
    def words(self) -> list[str]:
        """The last arguments of ssh, before its command."""
        port = ["-p", str(self.port)] if self.port else []
        return [*port, "--", f"{self.user}@{self.host}" if self.user else self.host]


class AdbAddress(Record):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{ADB}[{self.host}]:{self.port}" if ":" in self.host else f"{ADB}{self.host}:{self.port}"


def _match(name: str, pattern: str, form: str) -> re.Match[str]:
    match = re.fullmatch(pattern, name)
    if not match or not 0 < int(match["port"] or 1) < 65536:
        raise HarnessError(
            f"--device: '{name}' is no such address. Write {form}, with names of letters, digits, dots and dashes."
        )
    return match


def parse_ssh(name: str) -> SshAddress:
    match = _match(name, f"{SSH}(?:{_USER}@)?{_HOST}(?:{_PORT})?/?", f"{SSH}[USER@]HOST[:PORT]")
    return SshAddress(match["user"], match["host"] or match["ipv6"], int(match["port"]) if match["port"] else None)


def parse_adb(name: str) -> tuple[AdbAddress, str | None]:
    """The server, and the serial if one is named."""
    match = _match(name, f"{ADB}{_HOST}{_PORT}(?:/(?P<serial>.*))?", f"{ADB}HOST:PORT[/SERIAL]")
    return AdbAddress(match["host"] or match["ipv6"], int(match["port"])), match["serial"] or None


def parse_device_folder(text: str) -> str:
    # A loader's search path is split at colons and semicolons.
    if not text.startswith("/") or not text.isprintable() or re.search("[:;]", text):
        raise HarnessError(
            f"--device-folder: '{text}' will not do. Give a whole path on the device, such as /var/tmp, with no colon "
            "or semicolon."
        )
    return text.rstrip("/") or "/"
