"""Convert a SavedModel, in a process of its own, into the cache."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, reason, suggest
from harness.record import Record
from harness.storage.cache import cache_entry, making
from harness.storage.files import HashedFile, exists, hash_file

FLOAT32 = "float32"
PRECISIONS = (FLOAT32, "float16", "dynamic", "int8")
_ALIASES = {"fp32": FLOAT32, "fp16": "float16", "dynamic-range": "dynamic", "dynamic_range": "dynamic"}
GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")
_SCRIPT = Path(__file__).with_name("tf_converter.py")
_LONGEST_LOG = 300


class Conversion(Record):
    """What was asked for."""

    precisions: tuple[str, ...] = (FLOAT32,)
    tags: tuple[str, ...] = ()
    python: str = sys.executable
    # Shapes to fix in the file, by input name; None is the only input.
    shapes: tuple[tuple[str | None, tuple[int, ...]], ...] = ()


class Calibration(Record):
    """One signature's samples, in the runners' format."""

    signature: str
    inputs: tuple[tuple[str, str, tuple[int, ...]], ...]  # name, type and shape
    samples: int
    data: HashedFile


def parse_precisions(flag: str, text: str) -> list[str]:
    written = (part.strip().lower() for part in text.split(","))
    names = [_ALIASES.get(name, name) for name in written]
    for name in names:
        if name not in PRECISIONS:
            raise HarnessError(f"{flag}: there is no precision '{name}'. {suggest(name, PRECISIONS)}")
    return names


def is_saved_model(path: Path) -> bool:
    return any(exists(path / name) for name in GRAPH_FILES)


class SavedModel:
    def __init__(self, folder: Path, conversion: Conversion, signatures: Sequence[str]) -> None:
        self.folder = folder
        self.tags = conversion.tags
        self._python = conversion.python
        self._shapes = conversion.shapes
        self._signatures = [part for key in signatures for part in key.split(",")]
        parts = [folder / name for name in GRAPH_FILES]
        parts += sorted(path for name in ("variables", "assets") for path in (folder / name).rglob("*"))
        self.files = [hash_file(path, path.relative_to(folder).as_posix()) for path in parts if path.is_file()]
        self._versions = self._ask({"describe": True})

    def convert(self, precision: str, calibrations: Sequence[Calibration], say: Callable[[str], None]) -> Path:
        request = {"precision": precision, "tags": self.tags, "signatures": self._signatures, "shapes": self._shapes}
        content = [
            request,
            self._versions,
            [(file.name, file.sha256) for file in [hash_file(_SCRIPT), *self.files]],
            [(calibration.signature, calibration.inputs, calibration.data.sha256) for calibration in calibrations],
        ]
        key = hashlib.sha256(json.dumps(content).encode()).hexdigest()
        path = cache_entry("converted", key[:24]) / f"{precision}.tflite"
        with making(path) as draft:
            if draft:
                say(f"converting {self.folder} to {precision}")
                samples = [{**asdict(calibration), "data": str(calibration.data.path)} for calibration in calibrations]
                self._ask({**request, "folder": str(self.folder), "calibrations": samples, "output": str(draft)})
                for file in self.files:
                    file.require_unchanged()
        return path

    def _ask(self, request: Mapping[str, Any]) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="tflite-harness-") as folder:
            answer_path = Path(folder, "answer.json")
            try:
                # With -c and not as a script, which would put this package's modules ahead of the standard ones.
                done = subprocess.run(
                    [
                        self._python,
                        "-c",
                        "import runpy, sys; del sys.path[0]; runpy.run_path(sys.argv[1])['main']()",
                        _SCRIPT,
                    ],
                    input=json.dumps({**request, "answer": str(answer_path)}).encode(),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    # The order of a converted model's inputs follows Python's hashes.
                    env={**os.environ, "PYTHONHASHSEED": "0", "TMPDIR": folder},
                )
            except OSError as error:
                raise HarnessError(f"Cannot start {self._python}: {reason(error)}. Check --converter.") from error
            if not answer_path.exists():
                last = " ".join(done.stdout.decode(errors="replace").split())[-_LONGEST_LOG:]
                raise HarnessError(
                    f"{self.folder}: TensorFlow ended with status {done.returncode}: {last} Try another version of it."
                )
            answer: dict[str, Any] = json.loads(answer_path.read_bytes())
        if "missing" in answer:
            raise HarnessError(
                f"{self.folder} is a SavedModel, and converting it needs {answer['missing']}. Install the extra into "
                f"{self._python}: pip install '.[tensorflow]' in a clone, or else pip install tensorflow tf-keras. Or "
                "name another Python with --converter."
            )
        if "unknown" in answer:
            what, name = answer["unknown"]
            raise HarnessError(f"{self.folder} has no {what} '{name}'. {suggest(name, answer['choices'])}")
        if "error" in answer:
            raise HarnessError(f"Cannot convert {self.folder}: {answer['error']}")
        return answer
