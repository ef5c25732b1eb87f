"""Turn a runtime's error into a message that names the cause and what would run the model."""

import re
from collections.abc import Iterable, Sequence

from harness.flag_spelling import spelt
from harness.inputs.feeding.bound_inputs import BoundInputs
from harness.inputs.feeding.feeds import Feed
from harness.inputs.feeding.steering import describe_value
from harness.model.flow.roles import Reach, find_reach
from harness.model.graph import Model, Signature
from harness.plan.cells import ModelCell
from harness.plan.language_cells import LanguageCell
from harness.plan.pipelines import PipelineCell
from harness.results.records.outcomes import Status
from harness.runner.connection import RunnerFailure
from harness.runner.logs import condense, delegate_reason
from harness.units import format_shape

# What a runtime says of a weight that it has not read.
LACKS_DATA = "lacks data"
_MOST_INPUTS_NAMED = 4
_FAILED_NODE = re.compile(r"Node number ([0-9]{1,9}) \(([^()]+)\) failed to")
_UNRESOLVED = re.compile(r"unresolved custom op|Select TensorFlow op|Didn't find op for custom", re.IGNORECASE)
_ONLY_A_STATUS = re.compile(r"returned status -?[0-9]+\.?\s*$")
# LiteRT-LM's errors list each place in its source that passed them on.
_ENGINE_TRACE = re.compile(
    r"\u2514 |(ERROR: )?\[?third_party/\S+|=== Source Location Trace: ===|^.*Failed to create engine: \w+:",
    re.MULTILINE,
)
_TEMPLATE_FAILURE = re.compile(r"^.*Failed to apply template: ")
# The runtime registers these itself.
_STOCK_CUSTOM_OPS = ("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify")
_CUSTOM_OPS = (
    ("Flex", "TensorFlow (Flex) ops", "They need the Flex delegate: {external}=LIBRARY, or convert without them."),
    ("edgetpu-custom-op", "code compiled for the Edge TPU", "It needs a Coral device and {external}=libedgetpu.so.1."),
    (
        "DISPATCH_OP",
        "code compiled for an NPU",
        "It needs that NPU and its vendor's libraries: --delegate npu:libs=DIR.",
    ),
    ("ethos-u", "code compiled for the Ethos-U NPU", "It needs that NPU and {external}=libethosu_delegate.so."),
    ("", "custom ops", "They need a library that registers them (--custom-ops), or a runtime built with them."),
)
_ADVICE = (
    (
        r"builtin_code out of range|Didn't find op for builtin|older version of this builtin",
        "The model is newer than this runtime: use a newer one.",
    ),
    (r"quantiz", "This runtime rejects the model's quantisation: convert the model again."),
    (r"XNNPack", "XNNPACK cannot run this model as it is: try {builtin}."),
)


def _with_flags(advice: str) -> str:
    return advice.format(external=spelt("--delegate external:path"), builtin=spelt("--delegate builtin"))


def _custom_ops(model: Model, signature: Signature) -> str | None:
    def named_in(subgraphs: Iterable[int]) -> set[str]:
        return {op.name for at in subgraphs for op in model.subgraphs[at].operators if op.custom} - set(
            _STOCK_CUSTOM_OPS
        )

    # Another signature's ops are at fault only where this one has none: some runtimes prepare them all.
    names = named_in(model.subgraphs_run_by(signature)) or named_in(range(len(model.subgraphs)))
    sentences = []
    for prefix, kind, cure in _CUSTOM_OPS:
        if found := sorted(name for name in names if name.startswith(prefix)):
            names -= set(found)
            sentences.append(
                f"the model has {kind} ({', '.join(found)}), which this runtime cannot run. {_with_flags(cure)}"
            )
    return " Also, ".join(sentences) or None


def _resized(inputs: BoundInputs) -> str | None:
    sentences = [
        f"Input '{feed.port.name}' is declared {format_shape(feed.port.tensor.shape_signature)} and got "
        f"{format_shape(feed.need.shape)}"
        for feed in inputs.feeds
        if feed.need.shape != feed.port.tensor.shape or -1 in feed.port.tensor.shape_signature[1:]
    ]
    return f"{'; '.join(sentences)}. Try another {spelt('--shape')}." if sentences else None


def _blame_inputs(feeds: Sequence[Feed], sample: int | None, what_they_do: str) -> str:
    """Only made-up values can be cured by --input or --range."""

    def origin(feed: Feed) -> str:
        if feed.files is None:
            return f"made up: {describe_value(feed)}"
        names = feed.files.names
        return f"from {feed.files.origin}" + (
            f", sample {names[sample % len(names)]}" if names and sample is not None else ""
        )

    named = " and ".join(f"'{feed.port.name}' ({origin(feed)})" for feed in feeds[:_MOST_INPUTS_NAMED])
    made_up = next((feed.port.name for feed in feeds if feed.made_up), None)
    advice = (
        f"Give valid values with {spelt('--input')} {made_up}=FILE or {spelt('--range')} {made_up}=LOW,HIGH."
        if made_up
        else "Check those values."
    )
    return f"{what_they_do} input {named}. {advice}"


def _failed_inference(failure: RunnerFailure, inputs: BoundInputs) -> str | None:
    """What reaches the op that failed. A loop's body is named before the loop, so the first op is the one."""
    found = _FAILED_NODE.search(f"{failure}\n{failure.evidence}")
    reach = find_reach(inputs.flow(), found[2], int(found[1])) if found else Reach()
    finished = failure.stopped.finished if failure.stopped else 0
    if reach.from_state and finished and (inputs.samples == 1 or not reach.inputs):
        warmups = min(finished - 1, 1)
        return (
            f"The model keeps state between inferences, and that ran out after {finished:,} of them. No input can "
            f"change this: keep a round within it, as with {spelt('--warmup')} {warmups} {spelt('--runs')} "
            f"{finished - warmups}."
        )
    if found and reach.inputs:
        feeds = [inputs.feeds[position] for position in sorted(reach.inputs)]
        return _blame_inputs(
            feeds, failure.stopped.sample if failure.stopped else None, f"That {found[2]} gets its values from"
        )
    return None


def _advice(failure: RunnerFailure, inputs: BoundInputs) -> str:
    message = str(failure)
    if LACKS_DATA in message and inputs.model.has_appended_weights:
        return "This runtime cannot read weights that are stored after the flatbuffer: use a newer one."
    by_inputs = _failed_inference(failure, inputs) if failure.step == "invoke" else None
    by_shapes = _resized(inputs) if failure.step != "load" else None
    by_words = next((_with_flags(advice) for pattern, advice in _ADVICE if re.search(pattern, message)), None)
    return (
        " ".join(filter(None, (by_inputs, by_shapes))) or by_words or "Try another runtime, or convert the model again."
    )


def diagnose(failure: RunnerFailure, inputs: BoundInputs) -> str:
    message = str(failure)
    looping = [feed for feed in inputs.feeds if feed.steers == "WHILE"]
    if failure.status == "timeout" and failure.step == "invoke" and looping:
        return f"{message} {_blame_inputs(looping, None, 'It has a loop whose end depends on')}"
    if failure.status != "failed":
        return message
    if _UNRESOLVED.search(message + failure.evidence) and (custom := _custom_ops(inputs.model, inputs.signature)):
        return custom
    # LiteRT 2 returns only a number, and logs the cause.
    if _ONLY_A_STATUS.search(message) and (logged := delegate_reason(failure.evidence)):
        message = f"{message}\n{logged}"
    return f"{failure.step} failed: {condense(message)} {_advice(failure, inputs)}"


def explain_language_model(cell: LanguageCell, failure: RunnerFailure) -> tuple[Status, str]:
    if failure.status != "failed":
        return failure.status, str(failure)
    message = condense(_ENGINE_TRACE.sub("", str(failure)))
    if "too long" in message:
        return "failed", f"the prompt does not fit its context of {cell.reply.context_tokens:,} tokens. Shorten it."
    if failure.step == "template":
        reason = _TEMPLATE_FAILURE.sub("", message)
        return (
            "failed",
            f"its chat template fails: {reason} Mend the template, or time the raw text with --no-template.",
        )
    delegate = cell.configuration.delegate
    if failure.step == "load" and not delegate.kind.on_cpu:
        reason = delegate_reason(_ENGINE_TRACE.sub("", failure.evidence)) or message
        return "unavailable", f"the engine cannot start on the {delegate.name.upper()}. {reason}"
    return "failed", f"{failure.step} failed: {message} Check that the file is whole, or try a newer --runtime."


def explain_model(cell: ModelCell, failure: RunnerFailure) -> tuple[Status, str]:
    assert cell.workload.inputs
    return failure.status, diagnose(failure, cell.workload.inputs)


def explain_pipeline(cell: PipelineCell, failure: RunnerFailure) -> tuple[Status, str]:
    if failure.stage is None:
        return failure.status, f"{failure} Each stage runs alone, so the fault is in running them together."
    status, message = explain_model(cell.chosen[failure.stage], failure)
    return status, f"in stage '{cell.pipeline.stages[failure.stage].name}', {message}"
