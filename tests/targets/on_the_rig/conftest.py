import os
import shutil
import subprocess
from contextlib import closing

import pytest

from tests.fork_server import ForkServer
from tests.support import asset, require_linux_x86_64


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    """The rig, with its two devices."""
    require_linux_x86_64()
    if os.geteuid() != 0 or not shutil.which("unshare") or subprocess.run(["unshare", "-nm", "true"]).returncode:
        pytest.skip("the rig needs root, and the right to make namespaces")
    from tests.rig.rig import Device, Rig
    from tests.rig.system_image import build_image

    debian = asset("debian")
    with closing(Rig(tmp_path_factory.mktemp("rig"))) as rig:
        rig.image = rig.folder / "image"
        build_image(debian, rig.image)
        rig.devices = [Device(rig, number, rig.image) for number in (1, 2)]
        yield rig


@pytest.fixture(scope="session")
def rig_fork_server(bench):
    with closing(ForkServer(bench.enter)) as server:
        yield server


@pytest.fixture
def rig(bench, rig_fork_server, cli):
    """As new, but for the files that earlier tests pushed. `cli` now runs inside its network namespace."""
    for device in bench.devices:
        device.reset()
        bench.connect(device.serial)
        device.relay.services.clear()
    cli.command = [*bench.enter, *cli.command]
    cli.fork_server = rig_fork_server
    cli.env.update(bench.environment)
    return bench


@pytest.fixture(scope="module")
def gpu_phone(bench):
    """A third device, on which Google's GPU delegate computes. Only the module that asks for it sees it."""
    from tests.rig.rig import Device
    from tests.rig.software_gpu import ENVIRONMENT, add_software_gpu
    from tests.rig.system_image import build_image

    image = bench.folder / "gpu-image"
    build_image(asset("debian"), image)
    add_software_gpu(image, asset("software-gpu").parent)
    device = Device(bench, 3, image, environment=ENVIRONMENT)
    yield device
    bench.ask(f"host:disconnect:{device.serial}")


@pytest.fixture
def phone(rig):
    return rig.devices[0]


@pytest.fixture
def on_phone(phone, native_runtime):
    """The flags that put a run on the first device."""
    return "--device", phone.serial, "--runtime", native_runtime


@pytest.fixture(scope="session")
def booted_board(bench):
    from tests.rig.board import Board

    asset("board")
    if not shutil.which("ssh"):
        pytest.skip("needs OpenSSH's client")
    return Board(bench)


@pytest.fixture
def board(booted_board, rig, cli):
    """As new, but for the files that earlier tests pushed. The ssh that `cli` finds has its key."""
    booted_board.reset()
    cli.env.update(booted_board.environment)
    return booted_board
