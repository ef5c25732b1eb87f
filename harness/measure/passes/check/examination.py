"""The jobs that look into a delegate's nodes: which samples and nodes they take, and how large a model."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from harness.errors import CannotCutError
from harness.measure.passes.check.check_inputs import LEAST_SAMPLES, CheckInputs
from harness.measure.passes.check.kernels import CutRequest, CutResult, Kernels
from harness.measure.passes.check.nodes_alone import NodesAlone
from harness.measure.passes.check.trace import (
    MOST_BYTES_IN_A_SEARCH,
    Trace,
    activation_bytes,
    require_within,
    take_trace,
)
from harness.model.cut import Cut
from harness.model.dataflow import Dataflow
from harness.outputs.rounding import worst_places
from harness.outputs.tensor_rules import TensorRules
from harness.outputs.traits import tensor_traits
from harness.results.records.outcomes import Placement

# More samples than one are examined as long as their activations together stay under this.
_BYTES_FOR_SAMPLES = 64_000_000
# Of the model's file, and of one sample's activations. A run is not held up for more; `locate` is asked for it.
_MOST_BYTES_IN_A_RUN = 256_000_000


class Examination:
    """Of one delegate, on the samples where it differs most. Each job is run once, when it is first needed.

    Anything here may raise CannotCutError or RunnerFailure, and the nodes then say nothing.
    """

    def __init__(
        self,
        subject: Kernels,
        reference: Kernels,
        checked: CheckInputs,
        excesses: Sequence[Sequence[float]],
        placement: Placement | None,
        folder: Path,
        has_room: bool,
    ) -> None:
        self._subject, self._reference, self._checked = subject, reference, checked
        self._placement, self._folder = placement, folder
        self._most_bytes = MOST_BYTES_IN_A_SEARCH if has_room else _MOST_BYTES_IN_A_RUN
        self.flow = Dataflow(subject.workload.model, subject.workload.signature)
        self._size_bytes = activation_bytes(subject.workload, self.flow)
        most = min(max(_BYTES_FOR_SAMPLES // max(self._size_bytes, 1), 1), LEAST_SAMPLES)
        # What a model keeps from one sample to the next is the same in every job only at the first.
        self.places = [0] if self.flow.keeps_state else worst_places(excesses, most)

    @cached_property
    def trace(self) -> Trace:
        require_within(self._most_bytes, self._subject.workload.model.file.size_bytes, "its file takes")
        require_within(self._most_bytes, self._size_bytes, "its activations take")
        return take_trace(self._reference, self.flow, list(map(self._checked.tensors, self.places)), self._folder)

    @cached_property
    def alone(self) -> NodesAlone:
        if self.flow.keeps_state:
            raise CannotCutError("it keeps state between inferences")
        traits = tensor_traits(self._subject.workload.model, self._subject.workload.signature)
        nodes = [
            node for node in self.flow.nodes if not (self._takes_a_part and traits[self.flow.results(node)[0]].behind)
        ]
        alone = NodesAlone(self._subject, self._reference, self.trace, nodes, self._folder)
        whole, apart = self._placement, alone.placement
        if whole and apart and apart.nodes - apart.delegated > whole.nodes - whole.delegated:
            raise CannotCutError(f"{self._subject.name} takes fewer of its nodes when they stand alone")
        return alone

    @property
    def _takes_a_part(self) -> bool:
        """An accelerator takes one stretch of a model, mostly from its start. Of a cut it may take others, and fail."""
        return bool(
            self._placement and self._placement.is_partial and not self._subject.configuration.delegate.kind.on_cpu
        )

    def took_others(self, of_a_cut: Placement | None) -> bool:
        """Whether it surely took nodes of a cut that it leaves in the whole model."""
        return bool(
            self._takes_a_part and self._placement and of_a_cut and of_a_cut.delegated > self._placement.delegated
        )

    def part(self, rules: TensorRules, is_behind_jumps: bool) -> Cut | None:
        """One of the two into which the discontinuous ops split the model. Those are in the second."""
        if is_behind_jumps and self._takes_a_part:
            return None
        flow = self.flow
        jumping = [node for node in flow.nodes if rules.of_nodes[node].behind]
        behind, random = flow.after(jumping), flow.after(node for node in flow.nodes if rules.of_nodes[node].random)
        nodes = (behind if is_behind_jumps else flow.before(jumping) - behind) - random
        cut = flow.joined(nodes & set(flow.nodes))
        return cut if cut.returned and self.trace.can_feed(cut.fed) else None

    def run_part(self, cut: Cut) -> CutResult:
        doing = f"running {self._subject.name} on one side of the discontinuous ops"
        return self._subject.run_cut(CutRequest(cut, self.trace.samples, self.trace.shapes, doing), self._folder)
