"""Fetch the default Android runtime once, checked and cached."""

import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs

from harness.errors import HarnessError, reason
from harness.files import hash_file

MIRROR_VARIABLE = "TFLITE_HARNESS_MIRROR"
_GOOGLE_MAVEN = "https://dl.google.com/dl/android/maven2"
_IDLE_LIMIT_S = 30
_LIMIT_S = 1800
_MOST_BYTES = 200_000_000
_CHUNK_BYTES = 1 << 16

Transfer = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class Artifact:
    name: str
    version: str
    sha256: str

    @property
    def file_name(self) -> str:
        return f"{self.name}-{self.version}.aar"

    @property
    def url(self) -> str:
        base = (os.environ.get(MIRROR_VARIABLE) or _GOOGLE_MAVEN).rstrip("/")
        return f"{base}/com/google/ai/edge/litert/{self.name}/{self.version}/{self.file_name}"

    @property
    def substitute(self) -> str:
        """What to say when this cannot be had, or does not load."""
        older = self.name.replace("litert", "tensorflow-lite")
        return (
            f"Get {self.file_name} from Google's Maven repository, or {older}-2.16.1.aar "
            f"(mvn dependency:copy -Dartifact=org.tensorflow:{older}:2.16.1:aar), and pass it as --runtime FILE."
        )


# These checksums are other projects' records of the release, and have not been checked against the files.
RUNTIME = Artifact("litert", "1.4.2", "9b02cdf9db0a698b341b59e75c54ab8221d6304577cc43830d01024caf1fca74")
GPU = Artifact("litert-gpu", "1.4.2", "8ab4874ed6d1e028e2e4640176c35af6e92fcec4d1d8fbbb12dd9a38196eb224")


def cache_folder() -> Path:
    return Path(os.environ.get("TFLITE_HARNESS_CACHE") or platformdirs.user_cache_dir("tflite-harness")).absolute()


@contextmanager
def making(path: Path) -> Iterator[Path | None]:
    """A draft to write, which then becomes `path` in one step; None if another thread or run has made it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            filelock.FileLock(f"{path}.lock", timeout=_LIMIT_S),
            tempfile.TemporaryDirectory(dir=path.parent) as folder,
        ):
            draft = None if path.exists() else Path(folder, path.name)
            yield draft
            if draft:
                draft.replace(path)
    except OSError as error:
        raise HarnessError(
            f"cannot write to {path.parent}: {reason(error)}. Free some space, or set TFLITE_HARNESS_CACHE."
        ) from error


def fetch(artifact: Artifact, transfer: Transfer) -> Path:
    path = cache_folder() / "downloads" / artifact.file_name
    if path.is_file():
        if hash_file(path).sha256 == artifact.sha256:
            return path
        path.unlink(missing_ok=True)
    with making(path) as draft:
        if draft and (sha256 := _download(artifact, draft, transfer)) != artifact.sha256:
            raise HarnessError(
                f"the download of {artifact.file_name} has the SHA-256 {sha256}, not {artifact.sha256}, and was "
                f"discarded. {artifact.substitute}"
            )
    return path


def _download(artifact: Artifact, draft: Path, transfer: Transfer) -> str:
    # It reads the proxy and certificate variables, and is slow to import.
    import requests

    digest = hashlib.sha256()
    deadline = time.monotonic() + _LIMIT_S
    try:
        with requests.get(artifact.url, stream=True, timeout=_IDLE_LIMIT_S) as response, draft.open("wb") as stream:
            response.raise_for_status()
            length = response.headers.get("Content-Length", "")
            for chunk in response.iter_content(_CHUNK_BYTES):
                digest.update(chunk)
                stream.write(chunk)
                if stream.tell() > _MOST_BYTES or time.monotonic() > deadline:
                    raise requests.Timeout
                transfer(
                    f"downloading {artifact.file_name}", stream.tell(), int(length) if length.isdecimal() else None
                )
    except requests.RequestException as error:
        # The exception's text repeats the URL, and a mirror's may hold a password.
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise HarnessError(
            f"cannot download {artifact.file_name} ({cause}). Check the network, HTTPS_PROXY and {MIRROR_VARIABLE}. "
            f"{artifact.substitute}"
        ) from error
    return digest.hexdigest()
