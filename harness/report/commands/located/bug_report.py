"""The text that goes with a reproducer, for the runtime's or the delegate's makers."""

from collections.abc import Iterator
from pathlib import PurePath

from harness.report.blocks import Block, Heading, Lines
from harness.report.commands.located.delegates import delegate_of, evidence, headline, holdings
from harness.report.formats.markdown import markdown_blocks
from harness.results.records.cells import RuntimeRecord
from harness.results.records.located import Finding, Located, Reproducer, Search


def _runtime(runtime: RuntimeRecord) -> str:
    name = PurePath(runtime.label).name
    version = "" if runtime.version in name else f" {runtime.version}"
    return f"{name}{version} ({PurePath(runtime.path).name}, SHA-256 {runtime.sha256})"


def _facts(located: Located, search: Search) -> Iterator[tuple[str, str]]:
    device, runtime = search.device, search.runtime
    yield "device", ", ".join(filter(None, (device.model, device.soc, *device.abis[:1])))
    yield "system", ", ".join(filter(None, (device.os_version or device.system, device.os_build)))
    if runtime:
        yield "runtime", _runtime(runtime)
    yield "delegate", delegate_of(search)
    if backend := search.effective.get("backend"):
        yield "back end", backend
        yield "driver", search.effective.get("adapter") or search.driver or "not reported by the runtime or the device"
        if runtime and runtime.gpu_sha256:
            yield "GPU library", f"SHA-256 {runtime.gpu_sha256}"
    yield "found by", f"tflite-harness {located.harness_version}"


def _how_to_run(search: Search, reproducer: Reproducer) -> Iterator[str]:
    got = " got.npz has what the delegate gave." if search.symptom == "wrong_values" else ""
    yield (
        f"model.tflite has {len(reproducer.nodes)} of the model's nodes, with their options and weights "
        f"unchanged. inputs.npz has its inputs, and expected.npz what the {search.reference} kernels give.{got}"
    )
    if reproducer.has_script:
        yield "To see it with LiteRT's Python package alone, run: python reproduce.py"
        if search.device.system == "android":
            yield "That runs on a desktop, whose runtime and driver may not have the fault."
    yield (
        "To see it on the device, add the same --device and --runtime to: tflite-harness run model.tflite "
        f"--input inputs.npz --delegate {delegate_of(search)}"
    )


def bug_report(located: Located, search: Search, finding: Finding | None, reproducer: Reproducer) -> str:
    """Markdown."""
    what = (
        [headline(finding, search), " ".join(evidence(finding, search))]
        if finding
        else [f"The model fails: {search.message}"]
    )
    ops = " + ".join(finding.ops) if finding else f"{len(reproducer.nodes)} nodes"
    blocks: list[Block] = [
        Heading(f"{ops}: {str(search.symptom).replace('_', ' ')} with the {search.configuration.delegate} delegate"),
        Lines(list(filter(None, what))),
        Heading("Where", list(_facts(located, search))),
        Heading("To reproduce it"),
        Lines(
            [
                *_how_to_run(search, reproducer),
                holdings(reproducer, whose_weights="the model's", whose_inputs="the reporter's"),
            ]
        ),
    ]
    return markdown_blocks(blocks)
