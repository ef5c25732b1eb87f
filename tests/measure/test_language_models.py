"""Language models, through LiteRT-LM's real engine."""

import contextlib
import shutil

import jsonschema
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.errors import HarnessError
from harness.measure.rounds.part_times import by_clock, by_engine
from harness.model.language_model import read_language_model
from harness.outputs.token_scores import compare_scores
from harness.plan import runtimes
from harness.runner.protocol import Reply
from tests.made_up.language_models import PREFILL, write_litertlm, write_task
from tests.support import TINY_CNN, asset, codes, strict_schema

WHEEL = "litert_lm_api-0.18.1-py3-none-manylinux_2_27_x86_64.whl"


@pytest.fixture
def model(cli):
    return write_litertlm(cli.folder / "models" / "chat.litertlm")


@pytest.fixture
def on_cpu(native_runtime):
    return "--runtime", native_runtime, "--delegate", "xnnpack"


def test_rates_are_of_the_tokens_really_processed_and_fit_the_clock(cli, model, on_cpu):
    flags = ("--prefill", "16,64", "--decode", 20, "--threads", "1,2", "--out", "out", "--report", "page.html")
    result = cli.once(model, *on_cpu, *flags)
    assert result.statuses == ["ok"] * 4
    jsonschema.validate(result.json, strict_schema())
    assert [(cell["llm"]["prefill_tokens"], cell["threads"]) for cell in result.cells] == [
        (16, 1),
        (16, 2),
        (64, 1),
        (64, 2),
    ]
    samples = pd.read_csv(cli.folder / "out/samples.csv").query("phase == 'timed'")
    assert (samples.prefill_ns + samples.decode_ns <= 1.01 * samples.latency_ns).all()
    assert (samples.first_token_ns < samples.latency_ns).all()
    for cell in result.cells:
        rows, llm = samples.query(f"cell == {cell['id']}"), cell["llm"]
        assert (llm["decode_tokens"], llm["context_tokens"]) == (20, 128)
        assert llm["decode_tokens_per_s"] == pytest.approx(20e9 / rows.decode_ns.median())
        assert llm["prefill_tokens_per_s"] == pytest.approx(1e9 * llm["prefill_tokens"] / rows.prefill_ns.median())
        assert llm["first_token_ns"] == rows.first_token_ns.median()
        assert cell["placement"]["delegated"] > 0
        assert cell["output_check"]["result"] == "match"
        assert cell["peak_rss_bytes"] > 0
    assert "prompt" in (cli.folder / "page.html").read_text().partition("<svg")[2]
    assert "tokens a second and writes" in " ".join(cli("report", "out").stdout.split())


def test_what_the_engine_lets_pass_is_told(cli, model, native_runtime, on_cpu, plugin):
    padded, short, long = cli.once(model, *on_cpu, "--prefill", "8,112,128", "--decode", 40).cells
    assert "prefill_padded" in codes(padded)
    assert "decode_cut_short" not in codes(padded)
    assert "decode_cut_short" in codes(short)
    assert short["llm"]["decode_tokens"] == 128 - 112
    assert (long["status"], long["llm"]) == ("failed", None)
    assert "no room in its context of 128" in long["message"]
    folder = cli.write("vendor/libnothing.so", plugin.read_bytes()).parent
    (npu,) = cli.once(model, "--runtime", native_runtime, "--delegate", f"npu:libs={folder}").cells
    assert (npu["status"], npu["llm"]) == ("fallback", None)


def test_a_prompt_is_counted_and_one_past_the_context_fails(cli, model, on_cpu):
    # The start token, the mark of a word's start, and one token for each letter.
    (cell,) = cli.once(model, *on_cpu, "--prompt", cli.write("p.txt", "abcdefgh"), "--decode", 4).cells
    assert cell["llm"]["prefill_tokens"] == 10
    (cell,) = cli.once(model, *on_cpu, "--prompt", cli.write("p.txt", "a" * 300)).cells
    assert (cell["status"], cell["llm"]) == ("failed", None)


def test_the_engines_cache_stays_out_of_the_models_folder(cli, model, native_runtime):
    result = cli.once(model, "--runtime", native_runtime, "--delegate", "xnnpack,xnnpack:cache")
    assert result.statuses == ["ok", "ok"]
    assert result.cells[1]["cold_startup"]
    assert list(model.parent.iterdir()) == [model]


def test_versions_are_compared_and_gated_by_their_rates(cli, model, on_cpu):
    deeper = write_litertlm(cli.folder / "deeper.litertlm", width=256, layers=12)
    flags = ("--metric", "decode", "--rounds", 9, "--decode", 16, "--prefill", 16, "--limit", "first_token=1us")
    result = cli.once(model, deeper, *on_cpu, *flags)
    (comparison,) = result.json["comparisons"]
    assert result.status == 1
    old_rate, new_rate = (cell["llm"]["decode_tokens_per_s"] for cell in result.cells)
    assert old_rate > 1.5 * new_rate
    # Rounds that other programs disturbed give no ratio.
    assert comparison["disturbed"] if comparison["ratio"] is None else comparison["ratio"] > 1.5
    assert comparison["agreement"]["result"] == "not_compared"
    assert all(cell["llm"]["decode_interval_per_s"] for cell in result.cells)


def test_a_sustained_run_gives_rates_over_time(cli, model, on_cpu):
    (cell,) = cli("run", model, *on_cpu, "--sustain", "2s", "--json", "--out", "out").cells
    assert [second["second"] for second in cell["llm"]["timeline"]][:2] == [0, 1]
    assert "tokens a second in its first" in " ".join(cli("report", "out").stdout.split())


def test_a_task_and_an_ordinary_model_share_a_run(cli, on_cpu):
    result = cli.once(write_task(cli.folder / "chat.task"), TINY_CNN, *on_cpu)
    assert result.statuses == ["ok", "ok"]
    assert sorted(cell["runner"] for cell in result.cells) == ["c-language", "c-tflite"]
    assert result.json["comparisons"] == []


def test_the_engine_is_fetched_once_through_pips_settings_and_checked(cli, model):
    index = cli.folder / "index"
    index.mkdir()
    cli.env.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(index))
    assert "pip could not download litert-lm-api==0.18.1" in cli.once(model).error
    # Bytes before a zip leave it valid, so only the hash can tell.
    (index / WHEEL).write_bytes(b"\0" + asset(WHEEL).read_bytes())
    assert "was discarded" in cli.once(model).error
    shutil.copy(asset(WHEEL), index)
    assert cli.once(model, "--delegate", "xnnpack").statuses == ["ok"]
    shutil.rmtree(index)
    (cell,) = cli.once(TINY_CNN, "--runtime", "litert-lm", "--delegate", "xnnpack").cells
    assert (cell["status"], cell["runtime"]) == ("ok", "litert-lm 0.18.1")


def test_a_host_without_the_c_runner_is_sent_to_a_phone(in_process, model, monkeypatch):
    monkeypatch.setattr(runtimes, "platforms_of", lambda _: [])
    with pytest.raises(HarnessError, match="phones work and local runs do not"):
        harness.run(model)


def test_inspect_shows_the_sections(cli):
    document = cli("inspect", write_litertlm(cli.folder / "m.litertlm", declared=100), "--json").json
    assert [section["kind"] for section in document["sections"]] == [
        "metadata",
        "SentencePiece tokenizer",
        "TFLite model",
    ]
    assert (document["prefill_sizes"], document["context_tokens"]) == ([PREFILL], 100)
    cut = cli.write("cut.litertlm", (cli.folder / "m.litertlm").read_bytes()[:40_000])
    assert "truncated or damaged" in cli.once(cut).error


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return write_litertlm(tmp_path_factory.mktemp("sound") / "m.litertlm", declared=100)


@given(st.dictionaries(st.integers(8, 400) | st.integers(16384, 16420), st.integers(0, 255), min_size=1, max_size=4))
def test_a_damaged_header_is_refused_or_read_within_the_file(sound, damage):
    data = bytearray(sound.read_bytes())
    for at, value in damage.items():
        data[at] = value
    (path := sound.with_name("damaged.litertlm")).write_bytes(data)
    with contextlib.suppress(HarnessError):
        assert all(
            section.start + section.size_bytes <= len(data) for section in read_language_model(path, path).sections
        )


def test_the_engines_times_count_only_where_they_fit_the_clock():
    def reply(prefill_per_s, decode_per_s):
        counts = {"prefill_tokens": 100, "decode_tokens": 10, "first_token_ns": 1_100_000_000}
        return Reply(**counts, prefill_tokens_per_s=prefill_per_s, decode_tokens_per_s=decode_per_s)

    assert by_engine(reply(100, 10), 2_000_000_000) == (1_000_000_000, 1_000_000_000)
    for false in (reply(200, 10), reply(100, 5), reply(80, 14), reply(0, 0)):
        assert by_engine(false, 2_000_000_000) is None
        assert by_clock(false, 2_000_000_000) == (1_000_000_000, 1_000_000_000)


def test_scores_are_judged_by_how_much_tokens_differ():
    random = np.random.default_rng(0)
    scores, unrelated = random.normal(-5, 2, (2, 60)).astype(np.float32)
    assert compare_scores(scores, scores.astype(np.float16).astype(np.float32)).result == "match"
    assert compare_scores(scores, unrelated).result == "mismatch"
    assert compare_scores(scores, np.full_like(scores, np.nan)).result == "mismatch"
    assert compare_scores(scores, scores + 0.6).result == "inconclusive"
    assert compare_scores(np.zeros(9, "f4"), np.zeros(9, "f4")).result == "inconclusive"
