import re

from tests.made_up.language_models import write_litertlm
from tests.manual import PAGES, brief, furnish, needing


def test_the_manuals_commands(cli, rig, phone, native_runtime):
    furnish(cli.folder, PAGES[0])
    write_litertlm(cli.folder / "model.litertlm", declared=512, context=512)
    cli.env["ANDROID_SERIAL"] = phone.serial
    server = f"adb://127.0.0.1:{rig.environment['ANDROID_ADB_SERVER_PORT']}"
    examples = needing("adb")
    assert len(examples) >= 4
    for command in examples:
        # The rig's devices load Linux libraries, and have no GPU.
        words = [re.sub(r".*\.aar", str(native_runtime), word) for word in brief(command)]
        words = [re.sub(r"adb://.*", server, word) for word in words]
        result = cli(
            *words, *(["--runtime", native_runtime] if command[0] == "run" and "--runtime" not in words else [])
        )
        assert result.status == (3 if "gpu" in " ".join(command) else 0), (command, result.stdout, result.stderr)
        assert "Rig Phone 1" in " ".join(result.stdout.split())


def test_the_manuals_commands_for_boards(cli, board):
    furnish(cli.folder, PAGES[0])
    examples = needing("board")
    assert len(examples) >= 2
    for command in examples:
        words = [re.sub(r"ssh://.*", board.name, word) for word in brief(command)]
        # The rig's board cannot download, and has its runtime in the system's Python.
        result = cli(*(re.sub(r"python:.*", "python:python3", word) for word in words))
        assert result.status == 0, (command, result.stdout, result.stderr)
        assert "Raspberry Pi 4" in " ".join(result.stdout.split())


def test_benchmark_model_and_inspect_take_a_device(cli, on_phone):
    flags = ("--graph=synth:conv:size=8", "--use_xnnpack=true", "--num_runs=5", "--min_secs=0", "--warmup_min_secs=0")
    result = cli("benchmark-model", *flags, *on_phone, "--out", "out")
    assert (result.status, "count=5 " in result.stdout, "Memory footprint delta" in result.stdout) == (0, True, True)
    assert cli("report", "out", "--json").cells[0]["device"] == on_phone[1]
    (placed,) = cli("inspect", "synth:conv:size=8", "--delegate", "xnnpack", *on_phone, "--json").json["placements"]
    assert (placed["device"], placed["placement"]["delegated"]) == (on_phone[1], 1)
