"""What may be named as a model, and how it becomes a path on this machine."""

import re
from dataclasses import field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from harness.errors import HarnessError
from harness.limits import MAX_DOWNLOAD_BYTES
from harness.model.synth.recipes import PREFIX, Recipe, parse_recipe
from harness.record import Record
from harness.storage.downloads import Transfer, download_once
from harness.storage.files import HERE, locate, write_whole

_CHECKSUM = "#sha256="


class Download:
    def __init__(self, url: str, sha256: str) -> None:
        self.url = url
        self.sha256 = sha256
        self._parts = urlsplit(url)
        self.name = re.sub(r"[^\w.-]+", "_", PurePosixPath(unquote(self._parts.path)).name)[-100:].strip(".") or "model"

    def __str__(self) -> str:
        """Without a password or a signed query, because reports are passed around."""
        public = self._parts._replace(netloc=self._parts.netloc.rpartition("@")[2], query="", fragment="")
        return f"{public.geturl()}{_CHECKSUM}{self.sha256}"


class InMemory(Record):
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return f"<{len(self.content)} bytes>"


ModelSource = Path | Recipe | Download | InMemory


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def parse_download(url: str, sha256: str) -> Download:
    try:
        download = Download(url, sha256.strip().lower())
    except ValueError as error:
        raise HarnessError(f"A model's URL is not valid: {error}. Correct it.") from error
    if not re.fullmatch(r"[0-9a-f]{64}", download.sha256):
        raise HarnessError(
            f"The URL of {download.name} needs the file's SHA-256, in 64 hexadecimal digits. End it in "
            f"{_CHECKSUM}DIGITS, or give sha256 in a suite."
        )
    return download


def parse_source(text: str, base: Path = HERE) -> ModelSource:
    if text.startswith(PREFIX):
        return parse_recipe(text)
    if is_url(text):
        url, _, sha256 = text.partition(_CHECKSUM)
        return parse_download(url, sha256)
    if not text:
        raise HarnessError("A model's name is empty. Name a .tflite file.")
    return locate(text, base)


def source_name(source: ModelSource) -> str | None:
    """None for a path, which is its own name."""
    if isinstance(source, Path):
        return None
    if isinstance(source, InMemory):
        return "model in memory"
    return source.name if isinstance(source, Download) else str(source)


def materialise(source: ModelSource, folder: Path, transfer: Transfer) -> Path:
    """`folder` is this source's own, and may not exist yet."""
    if isinstance(source, Path):
        return source
    if isinstance(source, Download):
        advice = "Check the URL and its checksum."
        return download_once(source.url, source.name, source.sha256, MAX_DOWNLOAD_BYTES, transfer, advice)
    name, content = (source.name, source.build()) if isinstance(source, Recipe) else ("bytes", source.content)
    path = folder / f"{name}.tflite"
    write_whole(path, content)
    return path
