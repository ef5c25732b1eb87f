from tests.made_up.language_models import write_litertlm


def test_a_language_model_above_the_caches_bound_is_pushed_once_and_kept(cli, phone, on_phone):
    model = write_litertlm(cli.folder / "chat.litertlm", width=512, layers=2)
    cli.env["TFLITE_HARNESS_DEVICE_CACHE_MB"] = "1"
    flags = (*on_phone, "--prefill", 32, "--decode", 8)
    first = cli.once(model, *flags)
    (cell,) = [cell for cell in first.cells if cell["delegate"] == "xnnpack"]
    assert first.status == 0
    assert (cell["llm"]["prefill_tokens"], cell["llm"]["decode_tokens"]) == (32, 8)
    assert "pushing chat.litertlm" in first.stderr
    phone.relay.services.clear()
    assert cli.once(model, *flags, "--delegate", "xnnpack:cache").statuses == ["ok"]
    assert "sync:" not in phone.relay.services
    (pushed,) = phone.ours.rglob("*.litertlm")
    assert list(pushed.parent.iterdir()) == [pushed]
