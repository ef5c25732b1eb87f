"""The runtime that a phone gets when none is named, from a mirror and a package index of the test's own."""

import hashlib
import shutil
import sys
import zipfile

import pytest

import harness
from tests.support import TINY_CNN, asset, codes, litert_library, wait_until

pytestmark = pytest.mark.slow

BUILTIN = ("--delegate", "builtin")
WHEEL = "litert_lm_api-0.18.1-py3-none-manylinux_2_27_x86_64.whl"


class Mirror:
    def __init__(self, cli, rig):
        self._cli, self._rig = cli, rig
        self.archive = cli.folder / "mirror/com/google/ai/edge/litert/litert/1.4.2/litert-1.4.2.aar"
        self.archive.parent.mkdir(parents=True)
        self.index = cli.folder / "index"
        self.index.mkdir()
        cli.env.update(TFLITE_HARNESS_MIRROR="http://127.0.0.1:8091", no_proxy="127.0.0.1")
        cli.env.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(self.index))

    def serve(self, library, is_genuine):
        """Google's archive cannot be had here, so the command is taught the checksum of one that is to pass for it."""
        with zipfile.ZipFile(self.archive, "w") as archive:
            archive.write(library, "jni/x86_64/libLiteRt.so")
        sha256 = hashlib.sha256(self.archive.read_bytes() if is_genuine else b"").hexdigest()
        lessons = [
            f"import harness.runtimes.download as d; d.RUNTIME = d.Artifact('litert', '1.4.2', '{sha256}')",
            # The rig's phones load Linux libraries.
            "from harness.runtimes.litert_lm_wheel import _WHEELS as w; w['android-x86_64'] = w['linux-x86_64']",
        ]
        self._cli.command = [*self._rig.enter, sys.executable, "-c", "; ".join([*lessons, "import harness.__main__"])]


@pytest.fixture
def mirror(cli, rig):
    mirror = Mirror(cli, rig)
    server = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "--directory", cli.folder / "mirror", "8091"]
    mirror.process = rig.start(server, cli.folder / "mirror.log")
    wait_until(lambda: rig.is_listening(8091))
    yield mirror
    mirror.process.kill()
    mirror.process.wait()


@pytest.fixture
def broken(cli):
    """A library for the phone's processor and system, which needs one that is nowhere."""
    content = litert_library().read_bytes()
    assert b"libm.so.6\0" in content
    return cli.write("libbroken.so", content.replace(b"libm.so.6\0", b"libx.so.6\0"))


def test_it_is_downloaded_once(cli, phone, mirror):
    mirror.serve(litert_library(), is_genuine=True)
    result = cli.once(TINY_CNN, "--device", phone.serial)
    assert (result.status, result.statuses[:2], result.cells[0]["runtime"]) == (0, ["ok", "ok"], "litert 1.4.2")
    assert "other_runtime" not in codes(result.cells[0])
    mirror.archive.unlink()
    assert cli.once(TINY_CNN, "--device", phone.serial, *BUILTIN).cells[0]["runtime"] == "litert 1.4.2"


def test_one_that_cannot_be_had_verified_or_loaded_gives_way_to_the_wheel(cli, phone, mirror, broken):
    def replaced_because(cause):
        (cell,) = cli.once(TINY_CNN, "--device", phone.serial, *BUILTIN, "--out", cause).cells
        assert (cell["status"], cell["runtime"]) == ("ok", "litert-lm 0.18.1")
        for name in ("summary", "table", "markdown", "html", "csv", "junit"):
            text = " ".join(harness.load(cli.folder / cause).report(name).split())
            assert "The runtime is litert-lm 0.18.1, because the default" in text, name
            assert cause in text, name

    mirror.serve(litert_library(), is_genuine=False)
    error = cli.once(TINY_CNN, "--device", phone.serial).error
    assert all(words in error for words in ("SHA-256", "pip could not download", "pass it as --runtime FILE"))
    shutil.copy(asset(WHEEL), mirror.index)
    replaced_because("SHA-256")
    assert not list((cli.folder / "cache").rglob("*.aar"))
    mirror.archive.unlink()
    replaced_because("HTTP 404")
    mirror.serve(broken, is_genuine=True)
    replaced_because("libx.so.6")


def test_a_runtime_that_was_named_for_the_phone_is_never_replaced(cli, rig, phone, mirror, broken):
    shutil.copy(asset(WHEEL), mirror.index)
    mirror.serve(litert_library(), is_genuine=False)
    gpu_library = asset("tensorflow-lite-gpu-2.16.1.aar")
    assert "SHA-256" in cli.once(TINY_CNN, "--device", phone.serial, "--runtime", gpu_library).error
    assert "Cannot use --runtime" in cli.once(TINY_CNN, "--device", phone.serial, "--runtime", broken).error
    # Beside a device on which it loads, it is a failure of the other alone.
    rig.devices[1].set("getconf-PAGESIZE", "1048576\n")
    result = cli.once(TINY_CNN, "--device", "all", "--runtime", litert_library(), *BUILTIN)
    assert (result.status, result.statuses) == (3, ["ok", "unavailable"])
    # A Python package was never meant for a phone.
    there = cli.once(TINY_CNN, "--device", "local", "--device", phone.serial, "--runtime", "litert", *BUILTIN).cells[1]
    assert there["status"] == "ok"
    assert "because litert is not for this device" in " ".join(told["message"] for told in there["warnings"])
