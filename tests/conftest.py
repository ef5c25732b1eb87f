import gc
import os
import signal
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import HealthCheck, settings

from tests import stand_ins
from tests.support import FORK_SERVER, Cli, asset, litert_library, require_linux_x86_64

OPENVINO = ("libopenvino.so*", "*lite_frontend*", "*ir_frontend*", "*[cn]pu_plugin*", "libtbb*.so*", "libhwloc*")

# A shell starts its background jobs with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# nohup does so with SIGHUP, by which adbd ends a command. A handler, unlike that, is not inherited.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Workers take whole files in this order. A slow one at the end would leave the other workers idle."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


def pytest_collection_finish():
    # The collector would search the imported modules again and again in the tests that call the package directly.
    gc.freeze()


def pytest_sessionfinish():
    FORK_SERVER.close()


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture
def gpu(cli, tmp_path_factory):
    litert_library()
    cli.env["LD_LIBRARY_PATH"] = str(asset("lavapipe/usr/lib/x86_64-linux-gnu"))
    cli.env["VK_ICD_FILENAMES"] = str(asset("lavapipe/usr/share/vulkan/icd.d/lvp_icd.json"))
    cli.env["MESA_SHADER_CACHE_DIR"] = str(tmp_path_factory.getbasetemp() / "shaders")
    return cli


@pytest.fixture
def in_process(cli, monkeypatch):
    """For the API: this process gets the folder, lock and cache of `cli`."""
    monkeypatch.chdir(cli.folder)
    for name in os.environ.keys() - cli.env.keys():
        monkeypatch.delenv(name)
    for name, value in cli.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", cli.env["TMPDIR"])


@pytest.fixture
def server(monkeypatch):
    """On loopback. It answers every path with its `body`, and promises `length` bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.paths.append(self.path)
            self.send_response(served.status)
            self.send_header("Content-Length", str(served.length))
            self.end_headers()
            self.wfile.write(served.body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.paths, served.status = [], 200
        served.url = f"http://127.0.0.1:{served.server_port}"
        for name in ("http_proxy", "no_proxy", "all_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        yield served
        served.shutdown()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that any test needs, so a skip there means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def native_runtime():
    """A real runtime with the classic C API."""
    return asset("liblitert-lm.so")


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    require_linux_x86_64()
    return stand_ins.build(tmp_path_factory.mktemp("plugin") / "libstand_in.so", "delegate.c")


@pytest.fixture(scope="session")
def needy_plugin(tmp_path_factory):
    """The same delegate, which now needs a library from another folder and a variable: (plug-in, that folder)."""
    require_linux_x86_64()
    folder = tmp_path_factory.mktemp("needy")
    companion = stand_ins.build(folder / "vendor's libs" / "libcompanion.so", "companion.c")
    return stand_ins.build(
        folder / "lib needy.so", "delegate.c", companion, flags=["-DWITH_COMPANION"]
    ), companion.parent


@pytest.fixture(scope="session")
def npu(tmp_path_factory):
    """A --delegate for Intel's real plug-ins, which compute on the CPU here."""
    folder = tmp_path_factory.mktemp("npu")
    libraries = [path for pattern in OPENVINO for path in (asset("openvino") / "openvino/libs").glob(pattern)]
    for path in (*libraries, *litert_library().parent.glob("vendors/intel_openvino/*/*.so")):
        (folder / path.name).symlink_to(path)
    stand_ins.build(folder / "libnpu_memory.so", "npu_memory.c")
    return f"npu:libs={folder}:intel_openvino.graph.0.graph_backend=0:env.LD_PRELOAD={{libs}}/libnpu_memory.so"
