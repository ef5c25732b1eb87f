"""How the analysis of each kind of cell differs."""

from collections.abc import Callable, Iterable, Sequence

from harness.analysis.figures.round_values import Rounds
from harness.analysis.figures.stages import StageFigures, stage_figures
from harness.analysis.figures.tokens import LanguageFigures, language_figures, language_notices, without_own_match
from harness.notices import Notice
from harness.record import Record
from harness.results.records.cells import CellRecord, ModelKind
from harness.results.records.outcomes import Outcome
from harness.results.records.rounds import RoundRecord


class PartFigures(Record):
    """Of the parts of an inference. A plain model has none."""

    stages: tuple[StageFigures, ...] = ()
    language: LanguageFigures | None = None


class KindAnalysis(Record):
    # From the rounds that count, and the level of their intervals.
    part_figures: Callable[[CellRecord, Outcome, Rounds, float], PartFigures] = lambda *_: PartFigures()
    notices: Callable[[CellRecord, Outcome, Sequence[RoundRecord]], Iterable[Notice]] = lambda *_: ()
    # It is one signature of one graph, with one pool of threads. Each stage of a pipeline has a pool, and a language
    # model's engine has threads of its own.
    is_one_graph: bool = False
    why_no_agreement: str | None = None  # where its outputs are not compared with another version's
    corrected: Callable[[CellRecord, Outcome], Outcome] = lambda _, outcome: outcome  # as an earlier release stored it


KIND_ANALYSIS: dict[ModelKind, KindAnalysis] = {
    "tflite": KindAnalysis(is_one_graph=True),
    "pipeline": KindAnalysis(
        lambda cell, _outcome, rounds, _alpha: PartFigures(stages=tuple(stage_figures(cell, rounds))),
        why_no_agreement="that is done for .tflite models, and not for pipelines",
    ),
    "language": KindAnalysis(
        lambda *arguments: PartFigures(language=language_figures(*arguments)),
        language_notices,
        why_no_agreement="language models are judged by their perplexity, with --max-perplexity-rise",
        corrected=without_own_match,
    ),
}
