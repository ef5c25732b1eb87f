"""Tiny trained language models, whose true figures come from NumPy, SentencePiece and Jinja."""

import pytest

from tests.support import codes, shared

TRUE_PERPLEXITIES = {"good": 12.352, "harmless": 12.348, "int4": 13.378, "ruined": 36.454}


def case(name):
    return shared(f"cases/language/{name if '.' in name else f'{name}.litertlm'}")


@pytest.fixture
def run(cli, native_runtime):
    return lambda *flags: cli.once(*flags, "--runtime", native_runtime, "--delegate", "xnnpack")


def test_perplexities_and_their_gate(run):
    result = run(*map(case, TRUE_PERPLEXITIES), "--score-text", case("text.txt"), "--max-perplexity-rise", "5%")
    figures = [cell["llm"] for cell in result.cells]
    assert [llm["perplexity"] for llm in figures] == pytest.approx(list(TRUE_PERPLEXITIES.values()), rel=0.01)
    assert {llm["scored_tokens"] for llm in figures} == {284}
    assert [gate["result"] for gate in result.json["gates"]] == ["pass", "fail", "fail"]
    assert ["perplexity_rose" in codes(cell) for cell in result.cells] == [False, False, False, True]


def test_the_built_in_text_tells_a_harmless_version_from_a_ruined_one(run):
    result = run(case("good"), case("harmless"), case("ruined"), "--max-perplexity-rise", "5%")
    assert [gate["result"] for gate in result.json["gates"]] == ["pass", "fail"]


def test_each_kind_of_template_is_counted(run):
    result = run(*map(case, ("harmless", "chat", "affixes", "broken_template")), "--prompt", case("prompt.txt"))
    bare, chat, affixes, broken = result.cells
    assert [cell["llm"]["prefill_tokens"] for cell in (bare, chat, affixes)] == [18, 55, 24]
    assert ["no_text" in codes(cell) for cell in (bare, chat, affixes)] == [True, False, False]
    assert chat["llm"]["reply_start"].startswith("And if the Light of the Sun's")
    assert "tried to use + operator on unsupported types string and sequence" in broken["message"]


@pytest.mark.parametrize("flags", [(), ("--no-template",)], ids=["message", "raw"])
def test_affixes_do_not_double_the_prompt(run, flags):
    (cell,) = run(case("affixes"), "--no-check", *flags).cells
    assert (cell["llm"]["prefill_tokens"], cell["llm"]["decode_tokens"]) == (256, 64)


def test_many_signatures_hide_nothing(run):
    (cell,) = run(case("many_signatures"), "--require-full-delegation", "--no-check").cells
    assert "took 118 of 127 decode and 74 of 83 prefill nodes" in cell["message"]


def test_inspect(cli):
    int4, affixes = (cli("inspect", case(name), "--json").json for name in ("int4", "affixes"))
    assert (next(iter(int4["weight_bytes"])), affixes["template"]) == ("int4", "affixes")
