"""Build devices and run a command beside them: python -m tests.rig tflite-harness devices"""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from tests.rig.board import Board
from tests.rig.rig import Device, Rig
from tests.rig.software_gpu import ENVIRONMENT, add_software_gpu
from tests.rig.system_image import ABIS, add_bionic, build_image
from tests.support import ASSETS


def libraries_in(archives, folder):
    for number, archive in enumerate(archives):
        with zipfile.ZipFile(archive) as opened:
            names = [name for name in opened.namelist() if name.endswith(".so")]
            yield from (Path(opened.extract(name, folder / str(number))) for name in names)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bionic", type=Path, help="a folder with x86/ and arm/, each as Android's /system")
    parser.add_argument("--abi", action="append", choices=ABIS, help="one device each; ARM needs --bionic")
    parser.add_argument("--gpu", action="store_true", help="give the x86_64 devices OpenCL and OpenGL ES")
    parser.add_argument("--board", action="store_true", help="add a Linux board, at ssh://pi@127.0.0.1:2201")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, closing(Rig(Path(name))) as rig:
        # The stand-in system libraries must define whatever the command's runtimes import from them.
        archives = [word for word in arguments.command if word.endswith((".aar", ".whl", ".apk"))]
        runtimes = list(libraries_in(archives, rig.folder / "runtimes")) if arguments.bionic else []
        for number, abi in enumerate(arguments.abi or ["x86_64"] * 2, 1):
            image = rig.folder / f"image{number}"
            build_image(ASSETS / "debian", image)
            if arguments.bionic:
                add_bionic(image, arguments.bionic, abi, runtimes)
            if arguments.gpu:
                add_software_gpu(image, ASSETS)
            Device(rig, number, image, abi, ASSETS / "qemu", ENVIRONMENT if arguments.gpu else None)
        if arguments.board:
            rig.environment.update(Board(rig).environment)
        return subprocess.run([*rig.enter, *arguments.command], env={**os.environ, **rig.environment}).returncode


sys.exit(main())
