"""Turn a runtime's error into a message that names the cause and what would run the model."""

import re
from collections.abc import Iterator

from harness.measure.connection import RunnerFailure
from harness.model.graph import Model
from harness.notices import Notice

_LONGEST_QUOTE = 300
_UNRESOLVED = re.compile(r"unresolved custom op|Select TensorFlow op|Didn't find op for custom", re.IGNORECASE)
# The runtime registers these itself.
_STOCK_CUSTOM_OPS = ("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify")
_EXTERNAL = "--delegate external:path="
_CUSTOM_OPS = (
    ("Flex", "TensorFlow (Flex) ops", f"They need the Flex delegate: {_EXTERNAL}LIBRARY, or convert without them."),
    ("edgetpu-custom-op", "code compiled for the Edge TPU", f"It needs a Coral device and {_EXTERNAL}libedgetpu.so.1."),
    (
        "DISPATCH_OP",
        "code compiled for an NPU",
        "It needs that NPU and its vendor's libraries: --delegate npu:libs=DIR.",
    ),
    ("ethos-u", "code compiled for the Ethos-U NPU", f"It needs that NPU and {_EXTERNAL}libethosu_delegate.so."),
    ("", "custom ops", "They need a library that registers them (--custom-ops), or a runtime built with them."),
)
_ADVICE = (
    (
        r"builtin_code out of range|Didn't find op for builtin|older version of this builtin",
        "The model is newer than this runtime: use a newer one.",
    ),
    (r"quantiz", "This runtime rejects the model's quantisation: convert the model again."),
    (r"XNNPack", "XNNPACK cannot run this model as it is: try --delegate builtin."),
    (
        r"out of bounds|out of range|Division by 0",
        "It cannot take these values: give it real ones with --input or --range.",
    ),
)


def _custom_ops(model: Model) -> str | None:
    names = {op.name for subgraph in model.subgraphs for op in subgraph.operators if op.custom}
    names -= set(_STOCK_CUSTOM_OPS)
    sentences = []
    for prefix, kind, cure in _CUSTOM_OPS:
        if found := sorted(name for name in names if name.startswith(prefix)):
            names -= set(found)
            sentences.append(f"the model has {kind} ({', '.join(found)}), which this runtime cannot run. {cure}")
    return " Also, ".join(sentences) or None


def condense(text: str) -> str:
    """A runtime repeats itself and joins its sentences with nothing, or with line breaks."""
    text = re.sub(r"(?<=\S)(?=Node number )|(?<=[a-z0-9]\.)(?=[A-Z]|quantized_)", "\n", text)
    sentences = dict.fromkeys(line.strip().rstrip(".") for line in text.splitlines() if line.strip())
    joined = ". ".join(sentences)
    return joined + "." if len(joined) <= _LONGEST_QUOTE else joined[:_LONGEST_QUOTE].rpartition(" ")[0] + " ..."


def diagnose(failure: RunnerFailure, model: Model, resized: list[str]) -> str:
    """`resized` describes the inputs that do not have the model's own shape."""
    message = str(failure)
    if failure.status != "failed":
        return message
    if _UNRESOLVED.search(message + failure.evidence) and (custom := _custom_ops(model)):
        return custom
    advice = next((advice for pattern, advice in _ADVICE if re.search(pattern, message)), None)
    if resized and failure.step != "load":
        advice = f"{'; '.join(resized)}. Try another --shape."
    elif advice is None and failure.step == "invoke":
        advice = "If it needs meaningful values, give them with --input or --range."
    elif advice is None:
        advice = "Try another runtime, or convert the model again."
    return f"{failure.step} failed: {condense(message)} {advice}"


# Logs never decide where a model ran. They only explain it, and name what the runtime's API does not.
_LOG_PREFIX = re.compile(r"^(ERROR|WARNING|INFO|VERBOSE): (\[[^\]]*\] )?|^[EWI]\d{4} [^\]]*\] ", re.MULTILINE)
_UNSUPPORTED_OPS = re.compile(r"not supported by GPU delegate:[ \t]*\n((?:[ \t]*[A-Z][A-Z_0-9]+[ :].*\n)+)")
_REFUSAL = re.compile(
    r"dynamic-sized|Restored original|[Ff]ailed to|[Nn]ot supported|Unable to|Can ?not|No adapters|returned error"
    r"|Delegate\w* (Init|Prepare):"
)
_GPU_APIS = {
    "opengl": r"Initialized OpenGL-based API|OpenGL backend",
    "opencl": r"Initialized OpenCL-based API|LITERT_CL|OpenCL backend",
    "webgpu": r"LITERT_WEBGPU|Selected adapter|WebGPU backend",
}
_ADAPTER = re.compile(r"Selected adapter: ([^\n]+)")
_SOFTWARE_GPU = re.compile(r"llvmpipe|swiftshader|adapterType=CPU", re.IGNORECASE)
_LINKER_WARNING = re.compile(r"^(?:WARNING: linker|linker: Warning):? ?(.*)", re.MULTILINE)


def delegate_reason(log: str) -> str | None:
    """The runtime's own words on why a delegate left nodes, where it has any."""
    log = _LOG_PREFIX.sub("", log.replace("\r", "")) + "\n"
    listed = _UNSUPPORTED_OPS.search(log)
    lines = [f"Not supported: {listed[1]}"] if listed else []
    lines += [line for line in _UNSUPPORTED_OPS.sub("", log).splitlines() if _REFUSAL.search(line)]
    return condense("\n".join(lines)) if lines else None


def effective_settings(delegate: str, log: str) -> dict[str, str]:
    if delegate != "gpu":
        return {}
    settings = {"backend": next((name for name, pattern in _GPU_APIS.items() if re.search(pattern, log)), "unknown")}
    return {**settings, "adapter": adapter[1].strip()} if (adapter := _ADAPTER.search(log)) else settings


def log_notices(log: str) -> Iterator[Notice]:
    if warning := _LINKER_WARNING.search(log):
        yield Notice("linker_warning", f"The device's linker warned, and went on: {condense(warning[1])}")
    if (adapter := _ADAPTER.search(log)) and _SOFTWARE_GPU.search(adapter[1]):
        yield Notice("software_gpu", "This GPU is emulated on the CPU, so its time says nothing of a real one.")
