"""The --delegate flag: a kind of delegate with its options, and what a runner must be able to do for it."""

import re
from dataclasses import field
from pathlib import Path

from harness.errors import HarnessError, suggest
from harness.record import Record
from harness.runtimes import option_values as values
from harness.runtimes.delegate_kinds import ACCUMULATE, COMPUTES, CPU_NODES, KINDS, LEFTOVERS, DelegateKind, kind_of
from harness.storage.files import HERE, exists, locate

AUTO = values.AUTO
ENVIRONMENT_PREFIX = "env."
# For a plug-in's own option that is named as one of ours.
PLUGIN_PREFIX = "opt."
# Names from other tools. The nearest spelling would point to the wrong processor.
_KNOWN_AS = {
    ("cpu", "default"): "For the CPU, write xnnpack, which apps get by default, or builtin for the plain kernels.",
    ("none", "off"): "For no delegate, write builtin.",
    ("edgetpu", "coral", "tpu"): "A Coral Edge TPU is a plug-in: write external:path=libedgetpu.so.1",
    ("qnn", "qualcomm", "htp", "hexagon", "dsp"): (
        "For Qualcomm's NPU, give its LiteRT 2 libraries as npu:libs=FOLDER, or its plug-in as "
        "external:path=libQnnTFLiteDelegate.so:libs=FOLDER:backend_type=htp:skel_library_dir={libs}"
    ),
    ("neuron", "neuropilot", "mediatek", "openvino"): "Give that NPU's LiteRT 2 libraries as npu:libs=FOLDER.",
    ("opencl", "opengl", "webgpu"): "That is a back end of the GPU: write gpu, or as in gpu:backend=opencl.",
    ("vulkan", "cuda"): "For the GPU, write gpu.",
    ("coreml", "metal"): "Apple's delegates are not supported. On a Mac, write xnnpack for the CPU.",
}


class Delegate(Record):
    name: str
    options: dict[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> DelegateKind:
        return kind_of(self.name)

    @property
    def precision(self) -> str | None:
        """In which it computes a float model: fp32, fp16, or None for unknown."""
        asks_for_fp16 = self.options.get("precision") == "fp16" or self.options.get("fp16") == "true"
        # A plug-in's own option of either name is taken at its word too.
        return self.options.get(COMPUTES, "fp16" if asks_for_fp16 else self.kind.usual_precision)

    @property
    def installed_library(self) -> str | None:
        """A plug-in that this machine has no copy of. The target's own loader looks for it."""
        path = self.options.get("path")
        return path if path and not exists(Path(path)) else None

    @property
    def pushed_library(self) -> str | None:
        return None if self.installed_library else self.options.get("path")

    @property
    def cpu_nodes(self) -> list[int]:
        """The numbers of those that it is to leave."""
        is_set = CPU_NODES in self.options and CPU_NODES in self.kind.options
        return list(map(int, self.options[CPU_NODES].split("+"))) if is_set else []

    @property
    def caches(self) -> bool:
        return "cache" in self.options and "cache" in self.kind.options

    @property
    def capabilities(self) -> set[str]:
        """Runners declare these by the same names."""
        if not self.kind.options_are_capabilities:
            return {self.name}
        keys = self.options.keys() & self.kind.options.keys() - {LEFTOVERS, COMPUTES}
        options = (f"{key}={self.options[key]}" if key == "backend" else key for key in keys)
        return {self.name, *(f"{self.name}:{option}" for option in options)}

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{key}={value}" for key, value in self.options.items())])


def _split(text: str) -> list[list[str]]:
    """Split at commas and then colons, except inside a value that is quoted."""
    delegates = [[""]]
    quote = None
    for character in text:
        if character == quote:
            quote = None
        elif quote is None and character in "'\"" and delegates[-1][-1].endswith("="):
            quote = character
        elif quote is None and character == ",":
            delegates.append([""])
        elif quote is None and character == ":":
            delegates[-1].append("")
        else:
            delegates[-1][-1] += character
    if quote:
        raise HarnessError(f"--delegate {text}: a {quote} is never closed. Close it.")
    return delegates


def make_delegate(name: str, parts: list[str], base: Path = HERE) -> Delegate:
    """Each part is KEY=VALUE, or the name of a switch."""
    if name not in (AUTO, *KINDS):
        advice = next((text for names, text in _KNOWN_AS.items() if re.sub("[-_ ]", "", name) in names), None)
        raise HarnessError(f"--delegate: there is no delegate '{name}'. {advice or suggest(name, (AUTO, *KINDS))}")
    kind = kind_of(name)
    known = kind.options
    given: dict[str, str | None] = {}
    for part in parts:
        key, equals, value = part.partition("=")
        where = f"--delegate {name}:{part}"
        if key in given:
            raise HarnessError(f"{where}: {key} is given twice. To compare values, list {name} once for each.")
        if key in known:
            if value and known[key] in (values.folder, values.library):
                path = locate(value, base)
                value = str(path) if known[key] is values.folder or exists(path) else value
            bare_switch = not equals and known[key] in (values.switch, values.switch_on_by_default)
            try:
                given[key] = known[key]("true" if bare_switch else value)
            except (ValueError, OSError) as error:
                raise HarnessError(f"{where}: '{value}' will not do. {error}") from error
        elif not kind.passes_on:
            raise HarnessError(f"{where}: {name} has no option '{key}'. {suggest(key, known)}")
        elif equals and re.fullmatch(kind.passes_on, key):
            given[key] = value
        else:
            raise HarnessError(f"{where}: expected {kind.passed_on_form}. Quote a value that holds a colon or a comma.")
    if kind.required and kind.required.partition("=")[0] not in given:
        raise HarnessError(f"--delegate {name} lacks an option. Write {name}:{kind.required}.")
    merged = {**kind.defaults, **given}
    if ACCUMULATE in known and ACCUMULATE in given and merged["precision"] != "fp16":
        raise HarnessError(f"--delegate {name}: {ACCUMULATE} is for fp16. Add precision=fp16, or leave it out.")
    keys = [*known, *(key for key in given if key not in known)]
    return Delegate(name, {key: setting for key in keys if (setting := merged.get(key)) is not None})


def parse_delegates(text: str, base: Path = HERE) -> list[Delegate]:
    return [make_delegate(name.strip().lower(), parts, base) for name, *parts in _split(text)]
