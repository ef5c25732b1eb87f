"""Language models, through LiteRT-LM's real engine."""

import contextlib
import json
import re
import shutil
from dataclasses import replace
from unittest.mock import Mock

import jsonschema
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.errors import HarnessError
from harness.measure.rounds.part_times import ReplyTimes, time_reply
from harness.model.language_model import read_language_model
from harness.outputs.comparison import Comparison
from harness.outputs.rules import Rules
from harness.outputs.token_scores import compare_scores
from harness.outputs.traits import Traits
from harness.outputs.verdicts import of_a_decoder
from harness.plan import runtimes
from harness.results.records.cells import ReplyRecord
from harness.runner.description import LanguageStage
from harness.runner.job_lines import with_language_model
from harness.runner.launcher import Program
from harness.runner.protocol import Reply
from harness.runtimes.delegates import Delegate
from harness.storage.files import hash_file
from tests.made_up.language_models import PREFILL, TEMPLATE, decoder, write_litertlm, write_task
from tests.support import STORED, TINY_CNN, asset, codes, strict_schema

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
        assert [graph["signature"] for graph in cell["placement"]["graphs"]] == ["decode", "prefill_16"]
        assert (cell["output_check"]["result"], cell["output_check"]["against"]) == ("inconclusive", "nothing")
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


def test_the_template_is_applied_and_counted_unless_that_is_turned_off(cli, on_cpu):
    model = write_litertlm(cli.folder / "m.litertlm", template=TEMPLATE)
    flags = (*on_cpu, "--prompt", cli.write("p.txt", 'a"b\\c\nd'), "--decode", 4)
    (applied,), (raw,) = cli.once(model, *flags).cells, cli.once(model, *flags, "--no-template").cells
    assert (raw["llm"]["prefill_tokens"], applied["llm"]["prefill_tokens"]) == (9, 9 + len("Q:" + "A:"))
    (forced,) = cli.once(model, *on_cpu, "--prefill", 32, "--decode", 4).cells
    assert (forced["llm"]["prefill_tokens"], forced["llm"]["decode_tokens"]) == (32, 4)


@pytest.mark.parametrize("template", ["{{ 'Q:' + messages[0].content }}", "{% for message in %}"])
def test_a_broken_template_fails_by_name(cli, on_cpu, template):
    model = write_litertlm(cli.folder / "m.litertlm", template=template)
    result = cli.once(model, *on_cpu, "--no-check")
    assert (result.status, result.statuses) == (3, ["failed"])
    assert re.match(r"its chat template fails: .*(operator|syntax).*--no-template", result.cells[0]["message"])
    assert cli.once(model, *on_cpu, "--no-template").status == 0


@pytest.mark.parametrize("flags", [(), ("--no-template",)], ids=["message", "raw"])
def test_a_reply_without_text_has_the_engines_own_times(cli, on_cpu, flags):
    model = write_litertlm(cli.folder / "m.litertlm", stops_at_once=True)
    (cell,) = cli.once(model, *on_cpu, *flags, "--prefill", 16, "--decode", 100, "--out", "out").cells
    assert ("no_text" in codes(cell), cell["llm"]["reply_start"]) == (True, "")
    samples = pd.read_csv(cli.folder / "out/samples.csv")
    assert (samples.first_token_ns == samples.prefill_ns + samples.decode_ns // 100).all()


def test_placement_is_of_decode_and_prefill_however_long_the_log(cli, on_cpu):
    model = write_litertlm(cli.folder / "m.litertlm", signatures=[f"other_{number}" for number in range(400)])
    (cell,) = cli.once(model, *on_cpu, "--require-full-delegation", "--no-check").cells
    decode, prefill = cell["placement"]["graphs"]
    assert 0 < decode["delegated"] < decode["nodes"] == prefill["nodes"] + 1
    assert cell["status"] == "failed"
    assert f"took {decode['delegated']} of {decode['nodes']} decode and {prefill['delegated']} of" in cell["message"]


def test_without_a_choice_the_engines_default_is_measured_too(cli, model, native_runtime):
    def on_the_cpu(*flags):
        cells = cli.once(model, "--runtime", native_runtime, "--no-check", "--out", len(flags), *flags).cells
        is_told = "--delegate xnnpack:cache --threads 4" in " ".join(cli("report", len(flags)).stdout.split())
        return [(cell["options"], cell["threads"]) for cell in cells if cell["delegate"] == "xnnpack"], is_told

    assert on_the_cpu() == ([({}, 1), ({"cache": "true"}, 4)], False)
    assert on_the_cpu("--threads", 1) == ([({}, 1)], True)


def test_a_back_end_that_the_file_forbids_is_left_out(cli, native_runtime):
    model = write_litertlm(cli.folder / "m.litertlm", backends="gpu")
    cpu, *others = cli.once(model, "--runtime", native_runtime).cells
    assert (cpu["status"], "backend_constraint allows only gpu" in cpu["message"]) == ("unavailable", True)
    assert [cell["options"] for cell in others] == [
        {"precision": "fp16"},
        {"precision": "fp32"},
        {"precision": "fp16", "cache": "true"},
    ]


def test_an_engine_with_other_signatures_is_refused_by_its_version(cli, model, on_cpu):
    newer = asset(WHEEL.replace("0.18.1", "0.20.1"))
    assert "C API 1.1.0" in cli.once(model, "--runtime", newer).error
    beside_another = cli.once(model, *on_cpu, "--runtime", newer, "--no-check")
    assert (beside_another.statuses, "C API 1.1.0" in beside_another.stderr) == (["ok"], True)


def test_warm_ups_are_fewer_than_timed_replies_and_a_long_reply_has_none(cli, on_cpu):
    small = write_litertlm(cli.folder / "small.litertlm", context=270)
    # Each token goes through 50 MB of weights, and 12 GB take any one core more than 0.3 s.
    large = write_litertlm(cli.folder / "large.litertlm", width=1024, layers=12, context=270)
    flags = ("--prefill", 16, "--decode", 250, "--rounds", 2, "--no-check", "--json", "--out", "out")
    result = cli("run", small, large, *on_cpu, *flags)
    assert re.search(r"%, about [0-9:]+ left", result.stderr)
    rounds = pd.DataFrame(json.loads((cli.folder / "out/run.json").read_text())["rounds"])
    assert rounds.query("cell == 0").eval("0 < warmups < runs").tolist() == [True, True]
    assert rounds.query("cell == 1")[["warmups", "runs"]].to_numpy().tolist() == [[0, 1], [0, 1]]
    assert codes(result.cells[1]) & {"no_warmup", "warm_ups_differ"} == {"warm_ups_differ"}


def test_the_timeout_grows_with_the_model_and_its_tokens(model):
    def timeout_s(size_bytes, tokens):
        file = replace(hash_file(model), size_bytes=size_bytes)
        fields = {"delegate": Delegate("xnnpack"), "threads": 1, "delegate_files": (), "prompt": "", "graphs": ()}
        stage = LanguageStage(**fields, file=file, reply=ReplyRecord(None, 1, 4096), step_tokens=tokens)
        return with_language_model(Mock(stage=lambda _: ["path"]), stage, Program((), ())).timeout_s

    assert [timeout_s(10**5, 320), timeout_s(10**9, 320), timeout_s(10**9, 1000)] == [60, 700, 2060]


def test_a_plain_decoder_is_named_and_only_its_logits_are_checked(cli):
    result = cli.once(cli.write("decoder.tflite", decoder()), "--delegate", "xnnpack")
    decode, prefill = result.cells
    assert all("language_decoder" in codes(cell) for cell in result.cells)
    assert [(output["name"], output["result"]) for output in decode["output_check"]["outputs"]] == [("logits", "match")]
    assert (result.status, prefill["output_check"]) == (0, None)


def test_a_decoder_that_is_plainly_wrong_is_still_a_mismatch():
    logits, others = np.random.default_rng(0).normal(size=(2, 2, 100))
    verdicts = [
        of_a_decoder(Comparison(Rules("logits", Traits()), logits, got)) for got in (logits + 0.3 * others, others)
    ]
    assert [result for result, _ in verdicts] == ["inconclusive", "mismatch"]


def test_an_earlier_releases_run_is_still_paired_with_a_new_one(cli, on_cpu):
    stored = STORED.with_name("format-1-kinds") / "language"
    reply = json.loads((stored / "run.json").read_text())["cells"][0]["reply"]
    model = write_litertlm(cli.folder / "chat.litertlm", context=reply["context_tokens"])
    cli.once(model, *on_cpu, "--prefill", reply["prefill_tokens"], "--decode", reply["decode_tokens"], "--out", "new")
    merged = cli("report", stored, "new", "--metric", "median", "--json").json
    assert "run" in [pair["kind"] for pair in merged["comparisons"]]
    assert "prompt: given as text, then sent as a message" in merged["differences"]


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
    assert (document["template"], document["backends"], next(iter(document["weight_bytes"]))) == ("none", [], "float32")
    chat = write_litertlm(cli.folder / "chat.litertlm", template=TEMPLATE, backends="gpu,npu")
    assert re.search(r"template +a chat template\n +back ends +only gpu and npu", cli("inspect", chat).stdout)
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
    def times(prefill_per_s, decode_per_s, first_token_ns=1_100_000_000):
        return time_reply(Reply(first_token_ns, 100, 10, prefill_per_s, decode_per_s), 2_000_000_000)

    assert times(100, 10) == ReplyTimes(1_000_000_000, 1_000_000_000, 1_100_000_000)
    for false in (times(200, 10), times(100, 5), times(80, 14), times(0, 0)):
        assert false == ReplyTimes(1_000_000_000, 1_000_000_000, 1_100_000_000, is_by_clock=True)
    assert times(200, 10, first_token_ns=None) == ReplyTimes(500_000_000, 1_000_000_000, 600_000_000)
    with pytest.raises(HarnessError, match="wrote no text"):
        times(100, 5, first_token_ns=None)


@given(
    st.integers(1, 500), st.integers(10**6, 10**9), st.integers(10**6, 10**9), st.integers(0, 10**9), st.floats(0, 1)
)
def test_however_late_the_text_comes_no_rate_is_above_the_engines(tokens, prefill_ns, decode_ns, lost_ns, lateness):
    first_token_ns = round(prefill_ns + lateness * (decode_ns + lost_ns))
    reply = Reply(first_token_ns, 100, tokens, 100e9 / prefill_ns, tokens * 1e9 / decode_ns)
    times = time_reply(reply, prefill_ns + decode_ns + lost_ns)
    assert times.prefill_ns >= prefill_ns
    assert times.decode_ns >= decode_ns


def test_scores_are_judged_by_how_much_tokens_differ():
    random = np.random.default_rng(0)
    scores, unrelated = random.normal(-5, 2, (2, 60)).astype(np.float32)
    assert compare_scores(scores, scores.astype(np.float16).astype(np.float32)).result == "match"
    assert compare_scores(scores, unrelated).result == "mismatch"
    assert compare_scores(scores, np.full_like(scores, np.nan)).result == "mismatch"
    assert compare_scores(scores, scores + 0.6).result == "inconclusive"
    assert compare_scores(np.zeros(9, "f4"), np.zeros(9, "f4")).result == "inconclusive"
