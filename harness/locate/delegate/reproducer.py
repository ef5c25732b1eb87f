"""Write the smallest model that shows a fault, with its inputs, both outputs, and a script that runs it."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.locate.delegate.trials import Trial, Trials
from harness.measure.passes.check.kernels import Tensors
from harness.model.cut import write_cut
from harness.model.reader import read_model
from harness.outputs.rounding import scales_of, share_changed
from harness.outputs.tensor_rules import is_exact
from harness.results.records.located import Reproducer
from harness.results.writer import writing_to
from harness.runtimes.delegate_kinds import ACCUMULATE
from harness.runtimes.delegates import ENVIRONMENT_PREFIX

_SCRIPT = Path(__file__).with_name("reproduce.py.txt")
# LiteRT's Python package can create these.
_WITH_A_SCRIPT = ("gpu", "xnnpack", "external", "builtin")
_MOST_IN_A_SHAPE = 16


def _worst_place(trials: Trials, window: Trial) -> int:
    def wrongness(place: int) -> float:
        shares = (
            share_changed(
                trials.rules.of_a_node_alone(tensor),
                scales_of(expected),
                expected[place],
                trials.trace.real(tensor, window.got)[place],
            )
            for tensor in window.wrong
            if tensor in window.got[place]
            and trials.trace.can_feed([tensor])
            and (expected := trials.trace.real(tensor))
        )
        return sum(shares)

    return max(range(len(window.got)), key=wrongness, default=0)


def run_again(trials: Trials, window: Trial) -> tuple[Trials, Trial, bool]:
    """On one sample if that is enough, as it is not for a stale answer. Also return whether it is steady."""
    on_one = [trials.on_sample(_worst_place(trials, window))] if len(trials.trace.samples) > 1 else []
    for attempt in (*on_one, trials):
        if (again := attempt.run(window.nodes)).fails:
            return attempt, again, trials.tries == 1
    return trials, window, False


def _save(path: Path, side: str, tensors: Sequence[int], samples: Sequence[Tensors]) -> None:
    """Samples lie along a first axis, so that --input reads the file as a stack."""
    arrays = {
        f"{side}_{position}": np.stack([sample[tensor] for sample in samples])
        for position, tensor in enumerate(tensors)
        if all(tensor in sample for sample in samples) and len({sample[tensor].shape for sample in samples}) == 1
    }
    if len(samples) == 1:
        arrays = {name: values[0] for name, values in arrays.items()}
    np.savez_compressed(
        path,
        allow_pickle=False,
        **{name: values.astype(bytes) if values.dtype == object else values for name, values in arrays.items()},
    )


def _script(trials: Trials, window: Trial) -> str:
    delegate = trials.kernels.configuration.delegate
    allowed = {}
    for position, tensor in enumerate(window.cut.returned):
        rules = trials.rules.of_a_node_alone(tensor)
        # In stored values, which is what the script sees.
        allowed[f"output_{position}"] = float(
            f"{rules.allowed_error(scales_of(trials.trace.real(tensor)).of_all) / (rules.step or 1):.3g}"
        )
    settings = {
        "delegate": delegate.name,
        "fp16": delegate.precision == "fp16",
        "library": delegate.options.get("path"),
        "options": {
            key: value
            for key, value in delegate.options.items()
            if key not in delegate.kind.options and not key.startswith(ENVIRONMENT_PREFIX)
        },
        "samples": len(trials.trace.samples),
        "allowed": allowed,
    }
    return _SCRIPT.read_text(encoding="utf-8").replace('"SETTINGS"', repr(json.dumps(settings)))


def _weight_bytes(path: Path) -> int:
    """A few plain whole numbers are a shape, axes or the like."""
    tensors = (tensor for graph in read_model(path).subgraphs for tensor in graph.tensors)
    extents = {
        tensor.weights
        for tensor in tensors
        if tensor.weights
        and (not is_exact(tensor) or math.prod(tensor.shape) > _MOST_IN_A_SHAPE or tensor.dtype == "string")
    }
    return sum(extent.size_bytes for extent in extents)


def write_reproducer(trials: Trials, window: Trial, is_steady: bool, folder: Path) -> Reproducer:
    """The model has the same bytes as the one that `window` ran."""
    workload, trace, cut = trials.kernels.workload, trials.trace, window.cut
    assert workload.inputs
    delegate = trials.kernels.configuration.delegate
    has_script = (
        delegate.name in _WITH_A_SCRIPT
        and not {ACCUMULATE, "fp16"} & delegate.options.keys() & delegate.kind.options.keys()
    )
    with writing_to(folder):
        folder.mkdir()
        write_cut(workload.model, workload.signature, cut, trace.shapes, model := folder / "model.tflite")
        _save(folder / "inputs.npz", "input", cut.fed, trace.samples)
        _save(folder / "expected.npz", "output", cut.returned, trace.samples)
        if window.got:
            _save(folder / "got.npz", "output", cut.returned, window.got)
        if has_script:
            (folder / "reproduce.py").write_text(_script(trials, window), encoding="utf-8")
    return Reproducer(
        str(folder),
        cut.nodes,
        model.stat().st_size,
        _weight_bytes(model),
        workload.inputs.has_real_inputs,
        is_steady,
        has_script,
    )
