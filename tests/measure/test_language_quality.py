"""Perplexity and its gate, through LiteRT-LM's real engine."""

import json
import math
import re
from unittest.mock import Mock

import jsonschema
import numpy as np
import pandas as pd
import pytest

from harness.measure.passes.language.scoring import score_text
from harness.runner.protocol import Scores
from tests.made_up.language_models import PIECES, own_text, true_perplexity, write_litertlm
from tests.support import TINY_CNN, codes, strict_schema

NOISES = {"old": 0, "harmless": 0.01, "ruined": 2}
GATE = ("--max-perplexity-rise", "5%")


@pytest.fixture
def versions(cli):
    return [write_litertlm(cli.folder / f"{name}.litertlm", noise=noise) for name, noise in NOISES.items()]


@pytest.fixture
def text():
    return own_text(110)


@pytest.fixture
def scoring(cli, native_runtime, text):
    return "--runtime", native_runtime, "--delegate", "xnnpack", "--score-text", cli.write("text.txt", text)


def test_perplexities_are_numpys_and_only_a_ruined_version_fails(cli, versions, scoring, text):
    result = cli.once(*versions, *scoring, *GATE, "--out", "out", "--report", "rows.csv")
    jsonschema.validate(result.json, strict_schema())
    old, *others = truths = [true_perplexity(text, noise=noise) for noise in NOISES.values()]
    assert [cell["llm"]["perplexity"] for cell in result.cells] == pytest.approx(truths, rel=1e-3)
    assert [cell["llm"]["scored_tokens"] for cell in result.cells] == [len(text) + 1] * 3
    ratios = pytest.approx([new / old for new in others], rel=1e-3)
    assert [pair["perplexity_ratio"] for pair in result.json["comparisons"]] == ratios
    assert pd.read_csv(cli.folder / "rows.csv").perplexity_ratio.tolist()[1:] == ratios
    assert (result.status, [gate["result"] for gate in result.json["gates"]]) == (1, ["pass", "fail"])
    assert ["perplexity_rose" in codes(cell) for cell in result.cells] == [False, False, True]
    for format_name in ("summary", "table", "markdown", "html"):
        shown = cli("report", "out", "--format", format_name).stdout
        assert re.search(r"Do not ship ruined.litertlm:.*because perplexity went from", " ".join(shown.split()))
        assert all(cell["llm"]["reply_start"].split()[0][:5] in shown for cell in result.cells)


def test_separate_runs_are_compared_only_on_one_text(cli, versions, scoring):
    old, _, ruined = versions
    cli.once(old, *scoring, "--out", "old")
    cli.once(ruined, *scoring, "--out", "new")
    cli.once(old, *scoring[:4], "--out", "other")
    compared = cli("compare", "old", "new", *GATE, "--json")
    assert (compared.status, compared.json["comparisons"][0]["perplexity_ratio"] > 2) == (1, True)
    assert cli("compare", "old", "old", *GATE).status == 0
    (gate,) = cli("compare", "old", "other", *GATE, "--json").json["gates"]
    assert (gate["result"], "other texts" in gate["message"]) == ("fail", True)


def test_a_text_past_the_smallest_context_is_cut_alike_for_all(cli, versions, scoring):
    roomy = write_litertlm(cli.folder / "roomy.litertlm", context=512)
    cli.write("text.txt", text := own_text(300))
    result = cli.once(versions[0], roomy, *scoring)
    loss = sum(101 * math.log(true_perplexity(text[start : start + 100])) for start in (0, 100, 200))
    assert [cell["llm"]["perplexity"] for cell in result.cells] == pytest.approx([math.exp(loss / 303)] * 2, rel=1e-3)


def test_other_tokenizers_are_compared_for_each_byte(cli, versions, scoring, text):
    pieces = [*PIECES[:-1], text[:2]]
    other = write_litertlm(cli.folder / "other.litertlm", pieces=pieces)
    result = cli.once(versions[0], other, *scoring)
    old, new = (cell["llm"] for cell in result.cells)
    (pair,) = result.json["comparisons"]
    assert new["scored_tokens"] < old["scored_tokens"]
    rise = new["scored_tokens"] * math.log(new["perplexity"]) - old["scored_tokens"] * math.log(old["perplexity"])
    assert (pair["perplexity_unit"], pair["perplexity_ratio"]) == ("byte", pytest.approx(math.exp(rise / len(text))))


def test_a_text_that_fits_only_the_coarser_tokenizer_is_cut_for_both(cli, versions, scoring):
    coarse = write_litertlm(cli.folder / "coarse.litertlm", pieces=[*PIECES[:-1], "ab"])
    cli.write("text.txt", "ab" * 80)
    result = cli.once(coarse, versions[0], *scoring)
    # Each passage starts with the mark of a word.
    assert [cell["llm"]["scored_tokens"] for cell in result.cells] == [80 + 2, 160 + 2]
    assert result.json["comparisons"][0]["perplexity_unit"] == "byte"


@pytest.mark.parametrize("scores", [[0, 0], [-1, 0.5], [-1, math.inf], [-1, -math.inf], []])
def test_scores_that_are_no_probabilities_give_no_perplexity(scores):
    job = Mock(score=lambda text: Scores(text, np.array(scores, np.float32).tobytes()))
    assert score_text(job, "ab", [range(2)], lambda _: None).text is None


def test_a_text_that_the_tokenizer_cannot_read_passes_no_gate(cli, versions, scoring):
    cli.write("text.txt", "\u6e21\u3057\u821f\u306f\u4e03\u6642\u306b\u51fa\u307e\u3059 " * 10)
    result = cli.once(*versions[:2], *scoring, *GATE)
    assert all("text_not_read_whole" in codes(cell) for cell in result.cells)
    assert [gate["result"] for gate in result.json["gates"]] == ["unclear"]


def test_scores_that_are_not_numbers_give_no_perplexity_and_fail_the_gate(cli, versions, scoring):
    broken = write_litertlm(cli.folder / "broken.litertlm", noise=math.nan)
    result = cli.once(versions[0], broken, *scoring, *GATE)
    assert ("non_finite_output" in codes(result.cells[1]), result.status) == (True, 1)


def test_the_gates_of_other_models_pass_no_language_model_unexamined(cli, versions, scoring):
    old, harmless, _ = versions
    cli.once(old, harmless, *scoring, "--out", "out")
    for flags in (("--min-agreement", "1%"), ("--min-agreement", "1%", *GATE)):
        result = cli("report", "out", *flags, "--json")
        assert [gate["result"] for gate in result.json["gates"] if "agreement" in gate["gate"]] == ["fail"]
    assert "nothing to compare" in cli.once(old, *scoring, "--threads", "1,2", *GATE).error
    assert "is for a language model" in cli.once(TINY_CNN, TINY_CNN, *GATE).error
    assert "are for a language model" in cli.once(TINY_CNN, *scoring[4:]).error


def test_configurations_that_were_scored_once_have_no_ratio(cli, versions, scoring):
    (pair,) = cli.once(versions[0], *scoring, "--threads", "1,2").json["comparisons"]
    assert pair["perplexity_ratio"] is None


def test_no_check_scores_nothing_unless_a_gate_needs_it(cli, versions, scoring):
    flags = (*versions[:2], *scoring[:4], "--no-check")
    assert [cell["llm"]["perplexity"] for cell in cli.once(*flags).cells] == [None, None]
    assert all(cell["llm"]["perplexity"] for cell in cli.once(*flags, *GATE).cells)


def test_damaged_scores_are_refused(cli, versions, scoring):
    cli.once(versions[0], *scoring, "--out", "out")
    run = json.loads((path := cli.folder / "out/run.json").read_text())
    run["outcomes"][0]["scored_text"]["losses"].pop()
    path.write_text(json.dumps(run))
    assert "the scores of a text are incomplete" in cli("report", "out").error
