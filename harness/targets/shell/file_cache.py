"""Our one folder on a device: files/HASH/NAME, pushed once and evicted oldest first."""

import hashlib
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from shlex import quote

from harness.errors import HarnessError
from harness.storage.cache import read_bound_bytes
from harness.storage.files import HashedFile
from harness.targets.shell.interface import Shell
from harness.units import format_bytes

_LIMIT_VARIABLE = "TFLITE_HARNESS_DEVICE_CACHE_MB"
_DEFAULT_LIMIT_MB = 2000
# Android misbehaves when /data is completely full.
_RESERVE_BYTES = 50_000_000
_NAMES_IN_A_COMMAND = 100
_SHOWN_FROM_BYTES = 1_000_000
_FLUSH_LIMIT_S = 120
_ELSEWHERE = "Name another place on the device with --device-folder DIR."
# Buildroot's BusyBox has no stat, and its wc reads a whole file to count it. GNU's ls obeys these variables.
_LIST = "unset BLOCK_SIZE LS_BLOCK_SIZE QUOTING_STYLE; ls -lnt"
_LISTED_FILE = re.compile(r"^-\S+ +\d+ +\d+ +\d+ +(\d+) .*? ([0-9a-f]{32}/.+)$", re.MULTILINE)
_FREE_KIBIBYTES = re.compile(r" \d+ +\d+ +(\d+) +\d+% ")
_RUNS_PROGRAMS = "it runs programs"


def _is_program(file: HashedFile) -> bool:
    """Or a library, which a folder that is mounted noexec refuses too."""
    with file.path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def _key(files: Sequence[HashedFile]) -> str:
    contents = sorted((file.name, file.sha256) for file in files)
    return hashlib.sha256(ascii(contents).encode()).hexdigest()[:32]


class DeviceCache:
    """Only the holder of the device's lock evicts, so the files in use are those that this object has seen."""

    def __init__(self, shell: Shell, root: str) -> None:
        self.root = root
        self._shell = shell
        self._files = f"{self.root}/files"
        self._limit_bytes = read_bound_bytes(_LIMIT_VARIABLE, _DEFAULT_LIMIT_MB)
        self._in_use: set[str] = set()
        self._sizes: dict[str, int] = {}  # by HASH/NAME
        self._by_age: list[str] = []  # each HASH, the one that was used longest ago first
        self._runs_programs = True
        self._free_bytes: int | None = None
        self._owner = False

    def refresh(self, owner: bool) -> None:
        """Read what is there. The owner also clears what earlier runs left unfinished."""
        self._owner = owner
        clear = f"rm -f ./*/*.part; {self.mark_used_script()}; " if owner else ""
        trial = f"./trial-{secrets.token_hex(4)}"
        text = self._shell.run(
            f"mkdir -p {quote(self._files)} && cd {quote(self._files)} && touch {trial} || exit 1\n"
            f"chmod 700 {trial} && {trial} && echo {_RUNS_PROGRAMS}; rm -f {trial}\n"
            f"{clear}df -Pk .; {_LIST} */*; true",
            advice=f"It cannot keep files in {self.root}. {_ELSEWHERE}",
        )
        free = _FREE_KIBIBYTES.search(text)
        self._free_bytes = 1024 * int(free[1]) if free else None
        self._runs_programs = _RUNS_PROGRAMS in text
        self._sizes = {path: int(size) for size, path in _LISTED_FILE.findall(text)}
        self._by_age = list(dict.fromkeys(path.partition("/")[0] for path in self._sizes))[::-1]

    def expect(self, bundles: Iterable[Sequence[HashedFile]]) -> None:
        self._in_use.update(map(_key, bundles))

    def mark_used_script(self) -> str:
        patterns = [f"{quote(self._files)}/{key}/*" for key in sorted(self._in_use)[:_NAMES_IN_A_COMMAND]]
        return f"touch -c {' '.join(patterns)} 2>/dev/null" if patterns else "true"

    def stage(self, files: Sequence[HashedFile]) -> list[str]:
        if not self._runs_programs and any(map(_is_program, files)):
            raise HarnessError(f"it runs no program from {self.root}, which is probably mounted noexec. {_ELSEWHERE}")
        key = _key(files)
        self._in_use.add(key)
        missing = [file for file in files if self._sizes.get(f"{key}/{file.name}") != file.size_bytes]
        if missing:
            self._make_room(sum(file.size_bytes for file in missing))
        for file in missing:
            self._push(file, f"{key}/{file.name}")
        return [f"{self._files}/{key}/{file.name}" for file in files]

    def _push(self, file: HashedFile, name: str) -> None:
        # Runs that are still waiting for the lock push their runner too, and must not share a draft.
        draft = f"{self._files}/{name}.{'part' if self._owner else secrets.token_hex(4)}"

        def report(done_bytes: int) -> None:
            if file.size_bytes >= _SHOWN_FROM_BYTES:
                self._shell.progress.transfer(
                    f"{self._shell.name}: pushing {file.path.name}", done_bytes, file.size_bytes
                )

        self._shell.push(file, draft, report)
        draft = quote(draft)
        # The final name appears only once the whole file is on flash, which also keeps write-back out of the rounds.
        self._shell.run(
            f"set -- $({_LIST} {draft})\n"
            f'[ "$5" = {file.size_bytes} ] || {{ echo "a pushed file is short" >&2; exit 1; }}\n'
            f"fsync {draft} 2>/dev/null || sync\n"
            f"chmod {self._shell.file_mode} {draft} && touch {draft} "
            f"&& mv -f {draft} {quote(f'{self._files}/{name}')}",
            _FLUSH_LIMIT_S,
        )
        self._sizes[name] = file.size_bytes
        if self._free_bytes is not None:
            self._free_bytes -= file.size_bytes

    def _make_room(self, needed_bytes: int) -> None:
        held: Counter[str] = Counter()
        for path, size_bytes in self._sizes.items():
            held[path.partition("/")[0]] += size_bytes
        short_bytes = -1 if self._free_bytes is None else needed_bytes + _RESERVE_BYTES - self._free_bytes
        spare = [key for key in self._by_age if key in held and key not in self._in_use] if self._owner else []
        if self._owner and short_bytes > sum(held[key] for key in spare):
            raise HarnessError(
                f"the device has {format_bytes(self._free_bytes)} free and needs "
                f"{format_bytes(needed_bytes + _RESERVE_BYTES)}. Free some space on it, or name another place with "
                "--device-folder DIR."
            )
        excess_bytes = max(short_bytes, held.total() + needed_bytes - self._limit_bytes)
        for key in spare:
            if excess_bytes <= 0:
                break
            self._remove(key)
            excess_bytes -= held[key]

    def unstage(self, files: Sequence[HashedFile]) -> None:
        self._in_use.discard(key := _key(files))
        self._remove(key)

    def _remove(self, key: str) -> None:
        self._shell.run(f"rm -rf {quote(f'{self._files}/{key}')}")
        for path in [path for path in self._sizes if path.partition("/")[0] == key]:
            size_bytes = self._sizes.pop(path)
            if self._free_bytes is not None:
                self._free_bytes += size_bytes

    def clean(self) -> int:
        """Remove everything, and return the bytes freed."""
        self._shell.run(f"rm -rf {quote(self.root)}")
        freed_bytes, self._sizes = sum(self._sizes.values()), {}
        return freed_bytes
