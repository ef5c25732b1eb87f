"""Finding libraries in archives, and downloading the default ones from a server on loopback."""

import hashlib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from harness.errors import HarnessError
from harness.runtimes import download
from harness.runtimes.libraries import find_native
from tests import stand_ins
from tests.support import TINY_CNN, asset, require_linux_x86_64

CONTENT = bytes(range(256)) * 1000
ARTIFACT = replace(download.RUNTIME, sha256=hashlib.sha256(CONTENT).hexdigest())
PATH = "/com/google/ai/edge/litert/litert/1.4.2/litert-1.4.2.aar"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFLITE_HARNESS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def server(server, monkeypatch):
    server.body, server.length = CONTENT, len(CONTENT)
    monkeypatch.setenv(download.MIRROR_VARIABLE, server.url)
    return server


def fetch(progress=None):
    return download.fetch(ARTIFACT, lambda _, *counts: progress.append(counts) if progress is not None else None)


def test_it_is_downloaded_once_with_progress(server):
    progress = []
    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(fetch, [progress] * 4))
    assert ({path.read_bytes() for path in paths}, server.paths) == ({CONTENT}, [PATH])
    assert progress[-1] == (len(CONTENT), len(CONTENT))


def test_a_damaged_copy_is_fetched_again(server):
    fetch().write_bytes(b"damaged")
    assert fetch().read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [(200, CONTENT[::-1], "SHA-256"), (200, CONTENT[:1000], "cannot download"), (404, CONTENT, "HTTP 404")],
    ids=["other content", "cut short", "missing"],
)
def test_a_bad_download_is_not_kept_and_names_the_other_repository(server, tmp_path, status, body, expected):
    server.status, server.body = status, body
    with pytest.raises(HarnessError, match=f"{expected}.*{download.MIRROR_VARIABLE}"):
        fetch()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_a_proxy_is_used(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv(download.MIRROR_VARIABLE, f"{server.url}/mirror")
    fetch()
    # A proxy is asked for the whole URL, and a server for the path alone.
    assert server.paths == [f"{server.url}/mirror{PATH}"]


@pytest.mark.parametrize(
    ("platforms", "machine"),
    [(["android-arm64-v8a", "android-armeabi-v7a"], "arm64"), (["android-armeabi-v7a"], "32-bit ARM")],
)
def test_googles_archives_give_the_library_for_the_devices_abi(platforms, machine):
    runtime = find_native(asset("tensorflow-lite-2.16.1.aar"), platforms)
    assert (runtime.platform, runtime.runtime.machine, runtime.gpu) == (platforms[0], machine, None)
    gpu = find_native(asset("tensorflow-lite-gpu-2.16.1.aar"), platforms)
    assert (gpu.runtime, gpu.gpu.path.name) == (None, "libtensorflowlite_gpu_jni.so")


def test_an_apps_runtime_is_found_by_what_it_exports(tmp_path):
    require_linux_x86_64()
    other = stand_ins.build(tmp_path / "libapp.so", "companion.c", platform="linux-aarch64")
    with zipfile.ZipFile(asset("tensorflow-lite-2.16.1.aar")) as aar, zipfile.ZipFile(tmp_path / "app.apk", "w") as apk:
        apk.write(other, "lib/arm64-v8a/libapp.so")
        apk.writestr("../../lib/arm64-v8a/librenamed.so", aar.read("jni/arm64-v8a/libtensorflowlite_jni.so"))
    found = find_native(tmp_path / "app.apk", ["android-arm64-v8a"]).runtime.path
    assert (found.name, found.is_relative_to(tmp_path / "cache")) == ("librenamed.so", True)
    with pytest.raises(HarnessError, match="built for arm64, and this device needs 32-bit ARM"):
        find_native(tmp_path / "app.apk", ["android-armeabi-v7a"])


def test_a_wheel_runs_locally(cli):
    wheel = asset("litert_lm_api-0.18.1-py3-none-manylinux_2_27_x86_64.whl")
    result = cli.once(TINY_CNN, "--runtime", wheel, "--delegate", "builtin,xnnpack")
    assert [(cell["status"], cell["runner"]) for cell in result.cells] == [("ok", "c-tflite")] * 2


def test_files_that_are_no_runtime_here(cli, plugin):
    with zipfile.ZipFile(cli.folder / "base.apk", "w") as apk:
        apk.writestr("classes.dex", "")
    for path, expected in {
        "base.apk": "holds no native library",
        cli.write("cut.aar", b"PK\x03\x04"): "no readable",
        cli.write("cut.so", plugin.read_bytes()[:900]): "cannot read the library",
        plugin: "no library with the TFLite or LiteRT C API",
        asset("tensorflow-lite-2.16.1.aar"): "built for Android",
    }.items():
        assert expected in cli.once(TINY_CNN, "--runtime", path).error
