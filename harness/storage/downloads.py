"""Fetch a file once, checked and cached."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

from harness.errors import HarnessError
from harness.storage.cache import cache_entry, making
from harness.storage.files import hash_file
from harness.units import format_bytes

_IDLE_LIMIT_S = 30
_LIMIT_S = 1800
_CHUNK_BYTES = 1 << 16

Transfer = Callable[[str, int, int | None], None]


def download_once(url: str, name: str, sha256: str, most_bytes: int, transfer: Transfer, advice: str) -> Path:
    """`advice` ends any message."""
    path = cache_entry("downloads", sha256[:16]) / name
    if path.is_file():
        if hash_file(path).sha256 == sha256:
            return path
        path.unlink(missing_ok=True)
    with making(path) as draft:
        if draft and (got := _download(url, draft, most_bytes, transfer, advice)) != sha256:
            raise HarnessError(
                f"the download of {name} has the SHA-256 {got}, not {sha256}, and was discarded. {advice}"
            )
    return path


def _download(url: str, draft: Path, most_bytes: int, transfer: Transfer, advice: str) -> str:
    # It reads the proxy and certificate variables, and is slow to import.
    import requests

    digest = hashlib.sha256()
    deadline = time.monotonic() + _LIMIT_S
    try:
        with requests.get(url, stream=True, timeout=_IDLE_LIMIT_S) as response, draft.open("wb") as stream:
            response.raise_for_status()
            length = response.headers.get("Content-Length", "")
            total_bytes = int(length) if length.isdecimal() else None
            for chunk in response.iter_content(_CHUNK_BYTES):
                digest.update(chunk)
                stream.write(chunk)
                if max(stream.tell(), total_bytes or 0) > most_bytes:
                    raise HarnessError(f"{draft.name} is past the limit of {format_bytes(most_bytes)}. {advice}")
                if time.monotonic() > deadline:
                    raise requests.Timeout
                transfer(f"downloading {draft.name}", stream.tell(), total_bytes)
    except requests.RequestException as error:
        # The exception's text repeats the URL, which may hold a password.
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise HarnessError(
            f"cannot download {draft.name} ({cause}). Check the network and HTTPS_PROXY. {advice}"
        ) from error
    return digest.hexdigest()
