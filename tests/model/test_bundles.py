"""MediaPipe's .task files, made with its own writer."""

import runpy

import pytest

from harness.errors import HarnessError
from harness.model import bundles
from tests.made_up import toy_models
from tests.support import TINY_CNN, asset, zipped

WRITER = "mediapipe/mediapipe/tasks/python/metadata/metadata_writers/model_asset_bundle_utils.py"


def write_bundle(path, files):
    runpy.run_path(str(asset(WRITER)))["create_model_asset_bundle"](files, str(path))
    return path


@pytest.fixture
def hands(cli):
    inner = write_bundle(cli.folder / "inner", {"landmarks.tflite": toy_models.unary("NEG"), "labels.txt": b"left"})
    files = {"detector.tflite": TINY_CNN.read_bytes(), "gestures.task": inner.read_bytes()}
    return write_bundle(cli.folder / "hands.task", files)


def test_each_model_is_measured_and_none_is_taken_for_a_version_of_another(cli, hands):
    assert not hands.read_bytes().startswith(b"PK")
    result = cli.once(hands, "--delegate", "builtin")
    assert result.statuses == ["ok", "ok"]
    names = ["hands.task/detector.tflite", "hands.task/gestures.task/landmarks.tflite"]
    assert [cell["model"] for cell in result.cells] == names
    assert result.json["comparisons"] == []
    assert [cell["model_bytes"] for cell in cli.once(names[0], "--delegate", "builtin").cells] == [
        TINY_CNN.stat().st_size
    ]
    assert "Did you mean 'detector.tflite'" in cli.once("hands.task/detecter.tflite").error


def test_inspect_lists_what_it_holds(cli, hands):
    document = cli("inspect", hands, "--json").json
    assert {file["name"]: file["is_model"] for file in document["files"]} == {
        "detector.tflite": True,
        "gestures.task/landmarks.tflite": True,
        "gestures.task/labels.txt": False,
    }
    assert "CONV_2D" in cli("inspect", hands).stdout


def test_a_suite_names_its_models_as_stages(cli, hands):
    stages = '["detector", { model = "landmarks", times = 2 }]'
    suite = cli.write("s.toml", f'model = ["hands.task"]\n[[pipeline]]\nname = "hands"\nstages = {stages}')
    frame = cli.once(suite, "--delegate", "xnnpack").cells[-1]
    assert frame["status"] == "ok"
    assert [stage["name"] for stage in frame["stages"]] == ["detector", "landmarks"]


def test_no_name_leads_outside_the_cache(cli):
    outside = cli.folder / "outside.tflite"
    names = ("../../../outside.tflite", str(outside))
    bundle = cli.write("odd.task", zipped(dict.fromkeys(names, toy_models.unary("NEG"))))
    assert cli.once(bundle, "--delegate", "builtin").statuses == ["ok", "ok"]
    assert not list(cli.folder.parent.rglob("outside.tflite"))


def test_limits_are_held_before_anything_is_unpacked(in_process, cli, monkeypatch):
    nested = zipped({"m.tflite": toy_models.unary("NEG")})
    for _ in range(4):
        nested = zipped({"inner.task": nested})
    with pytest.raises(HarnessError, match="4 bundles inside each other"):
        bundles.unpack(cli.write("deep.task", nested), "deep.task", cli.folder / "members")
    with pytest.raises(HarnessError, match="1,000 files"):
        bundles.unpack(
            cli.write("many.task", zipped({f"{at}.txt": "" for at in range(1001)})), "many.task", cli.folder / "members"
        )
    monkeypatch.setattr(bundles, "MAX_BUNDLE_BYTES", 1_000_000)
    with pytest.raises(HarnessError, match="MB unpacked"):
        bundles.unpack(
            cli.write("bomb.task", zipped({"m.tflite": bytes(2_000_000)})), "bomb.task", cli.folder / "members"
        )
    assert all(path.stat().st_size < 10_000 for path in (cli.folder / "members").rglob("*") if path.is_file())


def test_damaged_and_empty_bundles_get_one_message(cli, hands):
    whole = hands.read_bytes()
    assert "cut.task is truncated or damaged" in cli.once(cli.write("cut.task", whole[: len(whole) // 2])).error
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    assert "flipped.task is truncated or damaged" in cli("inspect", cli.write("flipped.task", flipped)).error
    assert "holds no TFLite model" in cli.once(cli.write("none.task", zipped({"labels.txt": "a"}))).error
    assert "false.task/m.tflite" in cli.once(cli.write("false.task", zipped({"m.tflite": "text"}))).error
