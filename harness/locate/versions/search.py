"""Rank the layers of a new version by the error that each adds by itself, and blame those that spoil the outputs."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.errors import CannotCutError
from harness.inputs.dtypes import Array
from harness.locate.versions.alignment import Alignment, PairedLayer, align
from harness.locate.versions.losses import Shares, error_shares, find_loss, output_error
from harness.locate.versions.mixing import Mixer, Values
from harness.measure.passes.check.check_inputs import choose_check_inputs
from harness.measure.passes.check.kernels import Kernels
from harness.measure.passes.check.trace import activation_bytes, take_trace
from harness.model.dataflow import Dataflow
from harness.outputs.tensor_rules import TensorRules, is_exact
from harness.outputs.traits import MOVING
from harness.results.records.located import Finding, LayerError, Located, Search
from harness.units import format_bytes

_MOST_SAMPLES, _BYTES_FOR_SAMPLES, _MOST_BYTES = 32, 256_000_000, 2_000_000_000
# Two versions agree in plain values while their error is under this share of how much the outputs vary.
HARMFUL = 0.1
# A channel with this much error has about two bits left. Sound 8-bit rounding leaves seven or so.
_LOST = 0.1
_MOST_FOLLOWED = 8
# Other weights give an error as large as the values, which no rounding does to most layers.
_UNRELATED = 0.5
_JOINING = ("CONCATENATION", "PACK")


class NotAlignedError(Exception):
    """The message is a clause that says why."""


class VersionSearch:
    def __init__(self, old: Kernels, new: Kernels, seed: int, located: Located, search: Search, folder: Path) -> None:
        """It raises NotAlignedError, CannotCutError or RunnerFailure."""
        self._located, self._search = located, search
        old_flow, flow = (Dataflow(side.workload.model, side.workload.signature) for side in (old, new))
        self._flow, self._alignment = flow, self._aligned(old, new, old_flow, flow)
        if (size_bytes := activation_bytes(old.workload, old_flow)) > _MOST_BYTES:
            raise CannotCutError(
                f"its activations take {format_bytes(size_bytes)}, past the limit of {format_bytes(_MOST_BYTES)}"
            )
        checked = choose_check_inputs(old.workload, seed, folder)
        # The samples that fill up too few of the user's are not of the kind that a model was calibrated on.
        offered = checked.own_samples if search.real_inputs else len(checked.samples)
        search.samples = min(max(_BYTES_FOR_SAMPLES // size_bytes, 1), _MOST_SAMPLES, offered)
        search.nodes, search.unpaired_nodes = len(flow.operators), self._alignment.unpaired_nodes
        trace = take_trace(old, old_flow, list(map(checked.tensors, range(search.samples))), folder)
        self._mixer = Mixer(old, new, flow, self._alignment, trace, folder)
        self._rules = TensorRules(old.workload.model, old.workload.signature, half=False)

    @staticmethod
    def _aligned(old: Kernels, new: Kernels, old_flow: Dataflow, new_flow: Dataflow) -> Alignment:
        if old_flow.keeps_state or new_flow.keeps_state:
            raise CannotCutError("it keeps state between inferences")
        if (alignment := align(old.workload, new.workload, old_flow, new_flow)) is None:
            raise NotAlignedError("their inputs differ in number or shape")
        paired = sum(layer.is_alike and bool(layer.old_nodes) for layer in alignment.layers)
        if paired <= len(alignment.unpaired_nodes):
            raise NotAlignedError(
                f"only {paired} of the {paired + len(alignment.unpaired_nodes)} layers of the new one have a "
                "counterpart"
            )
        return alignment

    def _is_behind_a_jump(self, layer: PairedLayer) -> bool:
        return bool(layer.old_nodes and self._rules.of_a_tensor(layer.old_tensor).traits.behind)

    def _has_numbers(self, layer: PairedLayer) -> bool:
        is_random = bool(layer.old_nodes) and self._rules.of_a_tensor(layer.old_tensor).traits.random
        return (
            layer.old_tensor in self._mixer.right
            and not is_exact(self._mixer.old.flow.tensors[layer.old_tensor])
            and not is_random
        )

    def _ends(self, behind_jumps: bool) -> list[PairedLayer]:
        """The outputs. Behind a discontinuous op any rounding can change those, so the layers before it end there."""
        layers = [
            layer
            for layer in self._alignment.layers
            if layer.old_nodes and self._is_behind_a_jump(layer) == behind_jumps
        ]
        read = {operand for layer in layers for operand in layer.operands}
        return [
            layer
            for layer in layers
            if self._has_numbers(layer)
            and (layer.new_tensor not in read or layer.old_tensor in self._mixer.old.flow.outputs)
        ]

    def _output_error(self, values: Values, ends: Sequence[PairedLayer]) -> float:
        def of(layer: PairedLayer) -> float:
            quantisation = self._flow.tensors[layer.new_tensor].quantisation
            return output_error(
                self._mixer.right[layer.old_tensor],
                values[layer.old_tensor],
                max(quantisation.scales) if quantisation else 0,
            )

        return max(map(of, ends), default=0)

    def _node(self, layer: PairedLayer) -> int:
        """An input that comes quantised has none, so its first reader stands for it."""
        return layer.new_nodes[-1] if layer.new_nodes else min(self._flow.readers[layer.new_tensor], default=0)

    def _describe(self, layer: PairedLayer, shares: Shares) -> LayerError:
        node = self._node(layer)
        op, name = (
            (self._flow.operators[node].name, self._flow.name_of(node))
            if layer.new_nodes
            else ("input", self._flow.tensors[layer.new_tensor].name)
        )
        return LayerError(node, op, name, shares.of_tensor, shares.of_channels, shares.of_worst_channel)

    def run(self) -> None:
        search, mixer = self._search, self._mixer
        layers = [layer for layer in self._alignment.layers if layer.is_alike and self._has_numbers(layer)]
        computed = [
            layer
            for layer in layers
            if layer.old_nodes
            and all(self._alignment.old_tensors.get(operand) in mixer.right for operand in layer.operands)
        ]
        if not computed:
            raise CannotCutError("none of its layers gives real numbers in a fixed shape")
        before, after = mixer.each_alone(computed)
        layers = [
            layer
            for layer in layers
            if not layer.old_nodes or (layer.old_tensor in before and layer.old_tensor in after)
        ]

        def own_error(layer: PairedLayer) -> tuple[Array, Array]:
            """The right values, and the errors."""
            sides = (
                (before[layer.old_tensor], after[layer.old_tensor])
                if layer.old_nodes
                else (mixer.right[layer.old_tensor], mixer.rounded(layer))
            )
            right, got = (np.nan_to_num(np.stack(side), posinf=1e30, neginf=-1e30) for side in sides)
            return right, got - right

        shares = {layer: error_shares(*own_error(layer)) for layer in layers}
        weighted = [
            shares[layer].of_tensor
            for layer in layers
            if any(len(tensor.shape) > 1 for tensor in self._flow.constants(layer.new_nodes))
        ]
        if len(weighted) > 2 and np.median(weighted) > _UNRELATED and not self._is_all_rounding(layers):
            raise NotAlignedError(
                "most of their layers give unrelated results, so they have other weights, or other inputs"
            )
        rows = {layer: self._describe(layer, shares[layer]) for layer in layers}
        search.layers = list(rows.values())
        search.output_error = self._output_error(mixer.mixed(()), self._ends(behind_jumps=False))
        culprits = []
        for layer in self._most_lossy(shares):
            right, errors = own_error(layer)
            ends = self._ends(self._is_behind_a_jump(layer))
            spoilt = list(np.stack(mixer.right[layer.old_tensor]) + errors)
            harm = self._output_error(mixer.followed(layer.old_tensor, spoilt, [end.old_tensor for end in ends]), ends)
            rows[layer] = replace(rows[layer], output_error=harm)
            search.layers = list(rows.values())
            if harm > HARMFUL:
                culprits.append(layer)
                self._add_finding(layer, rows[layer], right, errors)
        self._conclude(culprits)

    def _is_all_rounding(self, layers: Sequence[PairedLayer]) -> bool:
        """A model that was calibrated on the wrong inputs can lose most of every layer, too."""
        return bool(np.median([self._lost_to_rounding(layer).of_tensor for layer in layers]) > _LOST)

    def _lost_to_rounding(self, layer: PairedLayer) -> Shares:
        right = np.nan_to_num(np.stack(self._mixer.right[layer.old_tensor]))
        return error_shares(right, np.stack(self._mixer.rounded(layer)) - right)

    @staticmethod
    def _most_lossy(shares: dict[PairedLayer, Shares]) -> list[PairedLayer]:
        """A sound layer can lose channels that are all but dead, so only the outputs can show which matter."""
        lossy = [layer for layer in shares if shares[layer].of_worst_channel > _LOST]
        by_channels = sorted(lossy, key=lambda layer: -shares[layer].of_channels)[:_MOST_FOLLOWED]
        return list(
            dict.fromkeys(
                [*by_channels, *sorted(lossy, key=lambda layer: -shares[layer].of_tensor)[: _MOST_FOLLOWED // 2]]
            )
        )

    def _joined_at(self, tensor: int) -> int | None:
        """The concatenation whose scale this tensor has. A converter gives that to its operands too."""
        flow, quantisation = self._flow, self._flow.tensors[tensor].quantisation
        if tensor in flow.producer and flow.operators[flow.producer[tensor]].name in _JOINING:
            return flow.producer[tensor]
        moved = (
            result
            for reader in flow.readers[tensor]
            if flow.operators[reader].name in MOVING
            for result in flow.results(reader)
        )
        joins = (self._joined_at(result) for result in moved if flow.tensors[result].quantisation == quantisation)
        return next((node for node in joins if node is not None), None)

    def _add_finding(self, layer: PairedLayer, row: LayerError, right: Array, errors: Array) -> None:
        flow, join = self._flow, self._joined_at(layer.new_tensor)
        loss = find_loss(flow.tensors[layer.new_tensor], right, errors, join is not None)
        nodes = layer.new_nodes or (row.node,)
        is_quantised = loss or any(tensor.quantisation for tensor in flow.constants(nodes))
        finding = Finding(
            nodes,
            row.op,
            row.name,
            "quantisation" if is_quantised else "wrong_result",
            row.node,
            self._located.searches.index(self._search),
            loss=loss,
            output_error=row.output_error,
        )
        if join is not None and loss and loss.kind == "shared_scale":
            finding = replace(
                finding,
                nodes=tuple(sorted({*nodes, join})),
                op=flow.operators[join].name,
                name=flow.name_of(join),
                node=join,
            )
        finding.ops = tuple(flow.operators[node].name for node in finding.nodes)
        self._located.findings.append(finding)
        self._located.findings.sort(key=lambda other: (other.search, -(other.output_error or 0)))
        self._search.result = "wrong"

    def _in_float(self, culprits: Collection[PairedLayer]) -> list[PairedLayer]:
        """A result stays in float only if its readers do. They go on until one has a result that its scale fits."""
        chosen = []
        unfit: set[int] = set()
        for layer in self._alignment.layers:
            if layer in culprits or layer.operands & unfit:
                chosen.append(layer)
                if (
                    self._has_numbers(layer) and self._lost_to_rounding(layer).of_channels > _LOST
                ) or layer in culprits:
                    unfit.add(layer.new_tensor)
        return chosen

    def _conclude(self, culprits: Sequence[PairedLayer]) -> None:
        search = self._search
        if not culprits:
            is_clear = search.output_error is not None and search.output_error <= HARMFUL and not search.unpaired_nodes
            search.result = "right" if is_clear else "inconclusive"
            return
        in_float = self._in_float(culprits)
        if not all(layer.is_alike for layer in in_float):
            return
        search.output_error_with_remedy = self._output_error(
            self._mixer.mixed(in_float), self._ends(behind_jumps=False)
        )
        search.float_nodes = sorted({node for layer in in_float for node in layer.new_nodes})
        # The other layers still round, so it need not come to nothing.
        if search.output_error_with_remedy <= max(HARMFUL, (search.output_error or 0) / 2):
            for finding in self._located.findings_of(search):
                finding.remedy = f"leave nodes {', '.join(map(str, search.float_nodes))} in float"
