"""Read what a runtime logged. Logs explain where a model ran, and name what its API does not."""

import re
from collections.abc import Iterator

from harness.notices import Notice
from harness.runtimes.delegate_kinds import kind_of

_LOG_PREFIX = re.compile(r"^(ERROR|WARNING|INFO|VERBOSE): (\[[^\]]*\] )?|^[EWI]\d{4} [^\]]*\] ", re.MULTILINE)
_UNSUPPORTED_OPS = re.compile(r"not supported by GPU delegate:[ \t]*\n((?:[ \t]*[A-Z][A-Z_0-9]+[ :].*\n)+)")
# Some releases of LiteRT log the second after every compilation for an NPU, with nothing behind it if that went well.
_GAVE_UP = r"Restored original|Plugin errs: \S"
_REFUSAL = re.compile(
    rf"dynamic-sized|{_GAVE_UP}|[Ff]ailed to|[Nn]ot supported|Unable to|Can ?not|No adapters|returned error"
    r"|Delegate\w* (Init|Prepare):"
)
# A runtime says these of each library that it merely looks for, and after every refusal, whatever the cause.
_ROUTINE = re.compile(
    r"dlopen|cannot open shared object|(?:load|open) (?:\w+ ){0,2}library|could not be loaded"
    rf"|{_GAVE_UP}|not initialized|failed to prepare"
)
_GPU_APIS = {
    "opengl": r"Initialized OpenGL-based API|OpenGL backend",
    "opencl": r"Initialized OpenCL-based API|LITERT_CL|OpenCL backend",
    "webgpu": r"LITERT_WEBGPU|Selected adapter|WebGPU backend",
}
_ADAPTER = re.compile(r"Selected adapter: ([^\n]+)")
_SOFTWARE_GPU = re.compile(r"llvmpipe|swiftshader|adapterType=CPU", re.IGNORECASE)
_LINKER_WARNING = re.compile(r"^(?:WARNING: linker|linker: Warning):? ?(.*)", re.MULTILINE)


def condense(text: str) -> str:
    """A runtime repeats itself and joins its sentences with nothing, or with line breaks."""
    text = re.sub(r"(?<=\S)(?=Node number |Restored original )|(?<=[a-z0-9]\.)(?=[A-Z]|quantized_)", "\n", text)
    sentences = dict.fromkeys(line.strip().rstrip(".") for line in text.splitlines() if line.strip())
    return ". ".join(sentences) + "."


def delegate_reason(log: str) -> str | None:
    """The runtime's own words on why a delegate left nodes, where it has any."""
    log = _LOG_PREFIX.sub("", log.replace("\r", "")) + "\n"
    listed = _UNSUPPORTED_OPS.search(log)
    lines = [f"Not supported: {listed[1]}"] if listed else []
    lines += [line for line in _UNSUPPORTED_OPS.sub("", log).splitlines() if _REFUSAL.search(line)]
    # A summary shows only the start, so the cause goes first.
    lines.sort(key=lambda line: _ROUTINE.search(line) is not None)
    return condense("\n".join(lines)) if lines else None


def was_refused(log: str) -> bool:
    """Whether a delegate that took no node first chose some and then gave up, and did not merely lack their ops."""
    return re.search(_GAVE_UP, log) is not None


def effective_settings(delegate: str, log: str) -> dict[str, str]:
    if not kind_of(delegate).needs_gpu:
        return {}
    settings = {"backend": next((name for name, pattern in _GPU_APIS.items() if re.search(pattern, log)), "unknown")}
    return {**settings, "adapter": adapter[1].strip()} if (adapter := _ADAPTER.search(log)) else settings


def log_notices(log: str) -> Iterator[Notice]:
    if warning := _LINKER_WARNING.search(log):
        yield Notice("linker_warning", f"The device's linker warned, and went on: {condense(warning[1])}")
    if (adapter := _ADAPTER.search(log)) and _SOFTWARE_GPU.search(adapter[1]):
        yield Notice("software_gpu", "This GPU is emulated on the CPU, so its time says nothing of a real one.")
