"""Save a cell's outputs for its own samples, and read those of --expect."""

from pathlib import Path

from harness.errors import HarnessError
from harness.inputs.feeding.sharing import remember
from harness.measure.passes.check.kernels import Answers
from harness.outputs.values import read_expected, save_outputs
from harness.plan.cells import ModelCell
from harness.results.writer import writing_to


def save_answers(directory: Path, cell: ModelCell, answers: Answers) -> None:
    assert cell.workload.inputs
    place, note = directory / "outputs" / f"cell-{cell.id}", remember(cell.workload.inputs)
    with writing_to(directory):
        for number, answer in enumerate(answers):
            path = place / f"{number}.npz" if len(answers) > 1 else place.with_suffix(".npz")
            save_outputs(path, cell.workload.signature.outputs, answer, note)


def expected_answers(cell: ModelCell, got: Answers) -> tuple[Answers, dict[int, str]]:
    """The golden outputs, with None for those that have none. Also, by position, why one cannot be read."""
    ports = cell.workload.signature.outputs
    expected: Answers = [[None] * len(ports) for _ in got]
    misfits = {}
    for position, tensor in cell.workload.golden.items():
        try:
            for sample, answer in enumerate(got):
                values = answer[position]
                shape = () if values is None else values.shape
                expected[sample][position] = read_expected(tensor, sample, ports[position], shape)
        except HarnessError as error:
            misfits[position] = f"does not fit {error}"
    return expected, misfits
