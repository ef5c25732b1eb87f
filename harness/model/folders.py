"""The models in a folder, and what in it may be a model but is not measured."""

from pathlib import Path, PurePath

from harness.errors import HarnessError, reason
from harness.model.reader import IDENTIFIER
from harness.notices import Notice

_SUFFIXES = (".tflite", ".lite")
_OTHER_FORMATS = (".task", ".litertlm", ".onnx", ".pb", ".h5", ".keras", ".pt", ".pth", ".pte", ".gguf", ".safetensors")
_MOST_NAMED = 8


def _why_left_out(entry: Path) -> str | None:
    """None for what is plainly no model, such as a file of labels."""
    try:
        if entry.is_dir():
            return "a subfolder"
        if not entry.is_file():
            return "a broken link" if entry.is_symlink() else None
        with entry.open("rb") as stream:
            if stream.read(8)[4:] == IDENTIFIER:
                return "hidden" if entry.name.startswith(".") else "a model with another suffix"
    except OSError as error:
        return reason(error).lower()
    return "another format" if entry.suffix.lower() in _OTHER_FORMATS else None


def is_named_as_a_model(path: PurePath) -> bool:
    # macOS leaves ._NAME beside each file on a foreign disk.
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")


def list_models(path: Path) -> tuple[list[Path], tuple[Notice, ...]]:
    """A file stands for itself."""
    try:
        entries = sorted(path.iterdir()) if path.is_dir() else None
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {reason(error)}. Check the path.") from error
    if entries is None:
        return [path], ()
    models = list(filter(is_named_as_a_model, entries))
    others = [entry for entry in entries if entry not in models and not (entry.name[0] == "." and entry.is_dir())]
    left_out = [f"{entry.name} ({why})" for entry in others if (why := _why_left_out(entry))]
    listed = ", ".join(left_out[:_MOST_NAMED])
    if len(left_out) > _MOST_NAMED:
        listed += f", and {len(left_out) - _MOST_NAMED:,} more"
    if not models:
        only = f", only {listed}" if left_out else ""
        raise HarnessError(f"{path} holds no .tflite file{only}. Pass a model, or the folder that it is in.")
    message = f"Only the .tflite files of {path} were measured, and not {listed}. Name each that you want."
    return models, (Notice("models_skipped", message),) if left_out else ()
