"""Fetch Google's wheel of LiteRT-LM for a device once, checked and cached."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.errors import HarnessError
from harness.storage.cache import cache_entry, making
from harness.storage.files import hash_file

VERSION = "0.18.1"
_REQUIREMENT = f"litert-lm-api=={VERSION}"
_LIMIT_S = 1800
# By our name for the platform: the wheel's name for it, and its SHA-256.
_WHEELS = {
    "android-arm64-v8a": ("android_23_arm64_v8a", "95826534a48f79a8fbcc6b47838d1a85cbfdebe7f1c7939d98780167a74fb1de"),
    "android-x86_64": ("android_23_x86_64", "1c7940aedcad3ea1946016bf4c457cc438bd9ebe508f52705174568ab1cd0338"),
    "linux-aarch64": ("manylinux_2_27_aarch64", "9c0e02bf7596693d9adbf6bfbb1bf08ae60c61abf9fa22dff19e5afe6af276f2"),
    "linux-x86_64": ("manylinux_2_27_x86_64", "b2fe9b9a87afe991a7b0d29615b0bfc3d41c7a0ac28e9c54436676482bca2e5b"),
}


def _download(tag: str, draft: Path) -> None:
    """With pip, so that the user's own index, proxy and certificates apply."""
    words = ["download", "--no-deps", "--only-binary=:all:", "--platform", tag, _REQUIREMENT]
    advice = f"Check pip's index settings, or run `pip {' '.join(words)}` elsewhere and pass the file as --runtime."
    try:
        done = subprocess.run(
            [sys.executable, "-m", "pip", *words, "--no-input", "--dest", draft.parent],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_LIMIT_S,
        )
    except subprocess.TimeoutExpired as error:
        raise HarnessError(f"pip took more than {_LIMIT_S} s to download {_REQUIREMENT}. {advice}") from error
    if not draft.is_file():
        cause = (done.stderr.strip().splitlines() or ["it gave another file"])[-1].removeprefix("ERROR: ")
        raise HarnessError(f"pip could not download {_REQUIREMENT} ({cause}). {advice}")


def fetch_wheel(platforms: Sequence[str], say: Callable[[str], None]) -> Path:
    platform = next((name for name in platforms if name in _WHEELS), None)
    if not platform:
        raise HarnessError("LiteRT-LM has no build for this device's processor. Use a 64-bit one.")
    tag, sha256 = _WHEELS[platform]
    path = cache_entry("downloads", sha256[:16]) / f"litert_lm_api-{VERSION}-py3-none-{tag}.whl"
    if path.is_file() and hash_file(path).sha256 == sha256:
        return path
    path.unlink(missing_ok=True)
    with making(path) as draft:
        if draft:
            say(f"downloading {path.name}, once")
            _download(tag, draft)
            if (got := hash_file(draft).sha256) != sha256:
                raise HarnessError(
                    f"the download of {path.name} has the SHA-256 {got}, not {sha256}, and was discarded. Check your "
                    "package index."
                )
    return path
