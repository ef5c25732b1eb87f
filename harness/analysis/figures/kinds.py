"""How the analysis of each kind of cell differs."""

from collections.abc import Callable, Iterable, Sequence

from harness.analysis.figures.round_values import Rounds
from harness.analysis.figures.stages import StageFigures, stage_figures
from harness.analysis.figures.tokens import LanguageFigures, language_figures, language_notices
from harness.notices import Notice
from harness.record import Record
from harness.results.records.cells import CellRecord, ModelKind
from harness.results.records.rounds import RoundRecord


class PartFigures(Record):
    """Of the parts of an inference. A plain model has none."""

    stages: tuple[StageFigures, ...] = ()
    language: LanguageFigures | None = None


class KindAnalysis(Record):
    # From the rounds that count, and the level of their intervals.
    part_figures: Callable[[CellRecord, Rounds, float], PartFigures] = lambda *_: PartFigures()
    notices: Callable[[CellRecord, Sequence[RoundRecord]], Iterable[Notice]] = lambda *_: ()
    # It is one signature of one graph, with one pool of threads, and with outputs that another version's can be
    # compared with. Each stage of a pipeline has a pool, and a language model's engine has threads of its own.
    is_one_graph: bool = False


KIND_ANALYSIS: dict[ModelKind, KindAnalysis] = {
    "tflite": KindAnalysis(is_one_graph=True),
    "pipeline": KindAnalysis(lambda cell, rounds, _: PartFigures(stages=tuple(stage_figures(cell, rounds)))),
    "language": KindAnalysis(
        lambda cell, rounds, alpha: PartFigures(language=language_figures(cell, rounds, alpha)), language_notices
    ),
}
