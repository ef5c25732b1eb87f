"""The manual's examples, and a folder in which they can run."""

import re
import shlex
import shutil
import sys
import zipfile

import numpy as np
from PIL import Image

from tests.made_up.repositories import Repository
from tests.support import ROOT, TINY_CNN

PAGES = [ROOT / "README.md", ROOT / "reports" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODELS = ("model", "old", "new", "float", "int8", "mobilenet", "detector", "landmarks")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """The arguments of each tflite-harness command. Those that continue another command are left out."""
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("tflite-harness ")]


def needs(command):
    """What a command needs beyond this machine."""
    if any(word.startswith("ssh://") for word in command):
        return "board"
    if {"--device", "devices"} & {*command}:
        return "adb"
    if any(re.search(r"(^|,)gpu", word) for word in command):
        return "gpu"
    return (
        "tensorflow" if "saved_model" in command else "engine" if any(".litertlm" in word for word in command) else None
    )


def needing(what):
    return [command for page in PAGES for command in commands(page) if needs(command) == what]


def brief(command):
    return [*command, "--rounds", "1", "--runs", "10", "--warmup", "1"] if command[0] == "run" else command


def furnish(folder, page):
    """The files that the examples name, but for the language model."""
    shutil.copytree(ROOT / "models", folder / "models")
    for name in MODELS:
        shutil.copy(TINY_CNN, folder / f"{name}.tflite")
    with zipfile.ZipFile(folder / "hands.task", "w") as bundle:
        for name in ("detector", "landmarks"):
            bundle.write(TINY_CNN, f"{name}.tflite")
    for side in ("v1", "v2"):
        (folder / side).mkdir()
        for name in ("detector", "landmarks"):
            shutil.copy(TINY_CNN, folder / side / f"{name}.tflite")
    random = np.random.default_rng(0)
    for label in ("0", "1"):
        (folder / "photos" / label).mkdir(parents=True)
        Image.fromarray(random.integers(0, 255, (40, 60, 3), np.uint8)).save(folder / "photos" / label / "1.jpg")
    if any("main" in command for command in commands(page)):
        Repository.new(folder).commit({})
    (folder / "old-venv").symlink_to(sys.prefix)
    # The README leaves the suite to the recipe that it links.
    for suite in blocks(page, "toml") or blocks(ROOT / "docs" / "recipes" / "does-it-fit-a-frame.md", "toml"):
        (folder / "suite.toml").write_text(suite)
