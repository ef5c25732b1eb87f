import re

from tests.manual import PAGES, brief, commands, furnish, needs


def test_the_manuals_commands(cli, rig, phone, native_runtime):
    furnish(cli.folder, PAGES[0])
    cli.env["ANDROID_SERIAL"] = phone.serial
    examples = [command for page in PAGES for command in commands(page) if needs(command) == "adb"]
    assert len(examples) >= 4
    for command in examples:
        # The rig's devices load Linux libraries, and have no GPU.
        words = [re.sub(r".*\.aar", str(native_runtime), word) for word in brief(command)]
        result = cli(
            *words, *(["--runtime", native_runtime] if command[0] == "run" and "--runtime" not in words else [])
        )
        assert result.status == (3 if "gpu" in " ".join(command) else 0), (command, result.stdout, result.stderr)
        assert phone.serial in result.stdout


def test_benchmark_model_and_inspect_take_a_device(cli, on_phone):
    flags = ("--graph=synth:conv:size=8", "--use_xnnpack=true", "--num_runs=5", "--min_secs=0", "--warmup_min_secs=0")
    result = cli("benchmark-model", *flags, *on_phone, "--out", "out")
    assert (result.status, "count=5 " in result.stdout, "Memory footprint delta" in result.stdout) == (0, True, True)
    assert cli("report", "out", "--json").cells[0]["device"] == on_phone[1]
    (placed,) = cli("inspect", "synth:conv:size=8", "--delegate", "xnnpack", *on_phone, "--json").json["placements"]
    assert (placed["device"], placed["placement"]["delegated"]) == (on_phone[1], 1)
