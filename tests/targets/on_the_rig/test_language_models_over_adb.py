import os

import pytest

from benchmarks.load import steady_load
from tests.made_up.language_models import TEMPLATE, own_text, true_perplexity, write_litertlm


def test_a_language_model_above_the_caches_bound_is_pushed_once_and_kept(cli, phone, on_phone):
    model = write_litertlm(cli.folder / "chat.litertlm", width=512, layers=2)
    cli.env["TFLITE_HARNESS_DEVICE_CACHE_MB"] = "1"
    flags = (*on_phone, "--prefill", 32, "--decode", 8)
    first = cli.once(model, *flags)
    cell = first.cells[0]
    assert first.status == 0
    assert (cell["llm"]["prefill_tokens"], cell["llm"]["decode_tokens"]) == (32, 8)
    assert "pushing chat.litertlm" in first.stderr
    phone.relay.services.clear()
    assert cli.once(model, *flags, "--delegate", "xnnpack:cache").statuses == ["ok"]
    assert "sync:" not in phone.relay.services
    (pushed,) = phone.ours.rglob("*.litertlm")
    assert list(pushed.parent.iterdir()) == [pushed]


def test_a_phone_scores_the_text_and_gates_the_versions(cli, phone, on_phone):
    old, new = (write_litertlm(cli.folder / f"{noise}.litertlm", template=TEMPLATE, noise=noise) for noise in (0, 2))
    text = cli.write("text.txt", own_text(100))
    result = cli.once(old, new, *on_phone, "--delegate", "xnnpack", "--score-text", text, "--max-perplexity-rise", "5%")
    truths = [true_perplexity(text.read_text(), noise=noise) for noise in (0, 2)]
    assert [cell["llm"]["perplexity"] for cell in result.cells] == pytest.approx(truths, rel=1e-3)
    assert result.status == 1


def test_a_reply_that_waited_for_its_core_is_marked_disturbed(cli, phone, on_phone):
    model = write_litertlm(cli.folder / "chat.litertlm", width=512, layers=4)
    core = min(os.sched_getaffinity(0))
    with steady_load(1) as (program,):
        os.sched_setaffinity(program.pid, [core])
        (cell,) = cli.once(model, *on_phone, "--delegate", "xnnpack", "--no-check", "--cores", core).cells
    assert cell["disturbed_rounds"] == 1
