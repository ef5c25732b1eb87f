"""Rank the layers of a new version by the error that each adds by itself, and blame those that spoil the outputs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.errors import CannotCutError
from harness.locate.versions.alignment import Alignment, PairedLayer, align
from harness.locate.versions.losses import Shares, find_loss, rounded_as
from harness.locate.versions.mixing import Mixer
from harness.locate.versions.own_errors import OwnErrors
from harness.measure.passes.check.check_inputs import choose_check_inputs
from harness.measure.passes.check.kernels import Kernels, Tensors
from harness.measure.passes.check.trace import MOST_BYTES_IN_A_SEARCH, activation_bytes, require_within, take_trace
from harness.model.dataflow import Dataflow
from harness.outputs.tensor_rules import TensorRules
from harness.outputs.traits import MOVING
from harness.results.records.located import Finding, LayerError, Located, Search

_MOST_SAMPLES, _BYTES_FOR_SAMPLES = 32, 256_000_000
# Two versions agree in plain values while their error is under this share of how much the outputs vary.
_HARMFUL = 0.1
# A channel with this much error has about two bits left. Sound 8-bit rounding leaves six or seven.
_LOST = 0.1
_MOST_FOLLOWED = 8
# Other weights give an error as large as the values, which no rounding does to most layers.
_UNRELATED = 0.5
_JOINING = ("CONCATENATION", "PACK")
# These say that a range does not fit the inputs, which made-up ones cannot show.
_OF_CALIBRATION = ("clipped", "coarse_step")


class NotAlignedError(Exception):
    """The message is a clause that says why."""


def _aligned(old: Kernels, new: Kernels, old_flow: Dataflow, new_flow: Dataflow) -> Alignment:
    if old_flow.keeps_state or new_flow.keeps_state:
        raise CannotCutError("it keeps state between inferences")
    if (alignment := align(old.workload, new.workload, old_flow, new_flow)) is None:
        raise NotAlignedError("their inputs differ in number or shape")
    paired, unpaired = (
        sum(layer.is_alike and bool(layer.old_nodes) for layer in alignment.layers),
        len(alignment.unpaired_nodes),
    )
    if paired <= unpaired:
        raise NotAlignedError(f"only {paired} of the {paired + unpaired} layers of the new one have a counterpart")
    return alignment


def _most_lossy(shares: Mapping[PairedLayer, Shares]) -> list[PairedLayer]:
    """A sound layer can lose channels that are all but dead, so only the outputs can show which matter."""
    lossy = [layer for layer in shares if shares[layer].of_worst_channel > _LOST]
    by_channels = sorted(lossy, key=lambda layer: -shares[layer].of_channels)[:_MOST_FOLLOWED]
    by_tensor = sorted(lossy, key=lambda layer: -shares[layer].of_tensor)[: _MOST_FOLLOWED // 2]
    return list(dict.fromkeys([*by_channels, *by_tensor]))


def _joined_at(flow: Dataflow, tensor: int) -> int | None:
    """The concatenation whose scale this tensor has. A converter gives that to its operands too."""
    if tensor in flow.producer and flow.operators[flow.producer[tensor]].name in _JOINING:
        return flow.producer[tensor]
    movers = (reader for reader in flow.readers[tensor] if flow.operators[reader].name in MOVING)
    quantisation = flow.tensors[tensor].quantisation
    moved = (
        result for node in movers for result in flow.results(node) if flow.tensors[result].quantisation == quantisation
    )
    return next((node for result in moved if (node := _joined_at(flow, result)) is not None), None)


class VersionSearch:
    """It raises NotAlignedError, CannotCutError or RunnerFailure."""

    def __init__(self, old: Kernels, new: Kernels, seed: int, located: Located, search: Search, folder: Path) -> None:
        self._located, self._search = located, search
        self._old_flow, self._flow = (Dataflow(side.workload.model, side.workload.signature) for side in (old, new))
        self._alignment = _aligned(old, new, self._old_flow, self._flow)
        search.nodes, search.unpaired_nodes = len(self._flow.operators), self._alignment.unpaired_nodes
        trace = take_trace(old, self._old_flow, self._samples(old, seed, folder), folder)
        search.samples = len(trace.samples)
        self._mixer = Mixer(old, new, self._flow, self._alignment, trace, folder)
        rules = TensorRules(old.workload.model, old.workload.signature, half=False)
        self._errors = OwnErrors(self._mixer, self._alignment, rules, search.real_inputs)

    def _samples(self, old: Kernels, seed: int, folder: Path) -> list[Tensors]:
        size_bytes = activation_bytes(old.workload, self._old_flow)
        require_within(MOST_BYTES_IN_A_SEARCH, size_bytes, "its activations take")
        checked = choose_check_inputs(old.workload, seed, folder)
        most = min(max(_BYTES_FOR_SAMPLES // size_bytes, 1), _MOST_SAMPLES)
        if self._search.real_inputs:
            # Those that fill up too few of the user's are not of the kind that a model was calibrated on.
            return list(map(checked.tensors, range(min(checked.own_samples, most))))
        samples = list(map(checked.tensors, range(min(len(checked.samples), most))))
        for layer in self._alignment.layers:
            if not layer.old_nodes and self._old_flow.tensors[layer.old_tensor].dtype == "float32":
                # Made-up values are held to the range that the new version takes.
                for sample in samples:
                    held = rounded_as(self._flow.tensors[layer.new_tensor], sample[layer.old_tensor])
                    sample[layer.old_tensor] = held.astype(np.float32)
        return list(samples)

    def _row(self, layer: PairedLayer, shares: Shares) -> LayerError:
        flow, figures = self._flow, (shares.of_tensor, shares.of_channels, shares.of_worst_channel)
        if layer.new_nodes:
            node = layer.new_nodes[-1]
            return LayerError(node, flow.operators[node].name, flow.name_of(node), *figures)
        # An input that comes quantised has no node, so its first reader stands for it.
        return LayerError(
            min(flow.readers[layer.new_tensor], default=0), "input", flow.tensors[layer.new_tensor].name, *figures
        )

    def _require_related(self) -> None:
        shares = self._errors.shares
        weighted = [
            layer
            for layer in shares
            if any(len(weights.shape) > 1 for weights in self._flow.constants(layer.new_nodes))
        ]
        if len(weighted) <= 2 or np.median([shares[layer].of_tensor for layer in weighted]) <= _UNRELATED:
            return
        # A model that was calibrated on the wrong inputs can lose most of every layer, too.
        if np.median([self._errors.lost_to_rounding(layer).of_tensor for layer in weighted]) <= _LOST:
            raise NotAlignedError("most of their layers give unrelated results, so they have other weights")

    def _finding(self, layer: PairedLayer, row: LayerError) -> Finding:
        flow, nodes = self._flow, layer.new_nodes or (row.node,)
        # Where the old layer is quantised too, either may be the one that loses something.
        was_float = not self._old_flow.tensors[layer.old_tensor].quantisation
        join = _joined_at(flow, layer.new_tensor)
        loss = (
            find_loss(flow.tensors[layer.new_tensor], *self._errors.of(layer), join is not None) if was_float else None
        )
        is_quantised = loss or (was_float and any(weights.quantisation for weights in flow.constants(nodes)))
        if join is not None and loss and loss.kind == "shared_scale":
            nodes = tuple(sorted({*nodes, join}))
            row = replace(row, node=join, op=flow.operators[join].name, name=flow.name_of(join))
        return Finding(
            nodes=nodes,
            op=row.op,
            name=row.name,
            cause="quantisation" if is_quantised else "wrong_result",
            node=row.node,
            search=self._located.searches.index(self._search),
            ops=tuple(flow.operators[node].name for node in nodes),
            loss=loss,
            output_error=row.output_error,
        )

    def run(self) -> None:
        search, errors = self._search, self._errors
        self._require_related()
        rows = {layer: self._row(layer, shares) for layer, shares in errors.shares.items()}
        search.layers = list(rows.values())
        search.output_error = errors.in_the_outputs(self._mixer.mixed(()))
        culprits: dict[PairedLayer, Finding] = {}
        for layer in _most_lossy(errors.shares):
            rows[layer] = replace(rows[layer], output_error=(harm := errors.harm_of(layer)))
            search.layers = list(rows.values())
            finding = self._finding(layer, rows[layer])
            if harm > _HARMFUL and (search.real_inputs or not finding.loss or finding.loss.kind not in _OF_CALIBRATION):
                culprits[layer], search.result = finding, "wrong"
                self._located.findings.append(finding)
                self._located.findings.sort(key=lambda other: (other.search, -(other.output_error or 0)))
        if culprits:
            self._try_in_float(culprits)
        elif not self._alignment.has_outputs_alike:
            raise NotAlignedError("their outputs come from different layers")
        else:
            is_quantised = any(
                tensor.quantisation for tensor in map(self._flow.tensors.__getitem__, self._flow.activations)
            )
            is_covered = not search.unpaired_nodes and (search.real_inputs or not is_quantised)
            search.result = "right" if is_covered and search.output_error <= _HARMFUL else "inconclusive"
            if search.real_inputs and search.output_error > _UNRELATED:
                search.result = "wrong"

    def _in_float(self, culprits: Mapping[PairedLayer, Finding]) -> list[PairedLayer]:
        """A result stays in float only if its readers do. They go on until one has a result that its scale fits."""
        chosen = []
        unfit: set[int] = set()
        for layer in self._alignment.layers:
            if layer in culprits:
                loss = culprits[layer].loss
                loses_its_result = loss is not None and loss.kind != "weights"
            elif layer.operands & unfit:
                loses_its_result = (
                    self._errors.has_numbers(layer) and self._errors.lost_to_rounding(layer).of_channels > _LOST
                )
            else:
                continue
            chosen.append(layer)
            if loses_its_result:
                unfit.add(layer.new_tensor)
        return chosen

    def _try_in_float(self, culprits: Mapping[PairedLayer, Finding]) -> None:
        search, in_float = self._search, self._in_float(culprits)
        if not all(layer.is_alike for layer in in_float) or any(
            finding.cause != "quantisation" for finding in culprits.values()
        ):
            return
        search.output_error_with_remedy = self._errors.in_the_outputs(self._mixer.mixed(in_float))
        search.float_nodes = sorted({node for layer in in_float for node in layer.new_nodes})
        # The other layers still round, so it need not come to nothing.
        if search.output_error_with_remedy <= max(_HARMFUL, (search.output_error or 0) / 2):
            for finding in culprits.values():
                finding.remedy = f"leave nodes {', '.join(map(str, search.float_nodes))} in float"
