import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.api.running import settings_for
from harness.plan.settings import QUICK
from tests.made_up import toy_models
from tests.support import TINY_CNN

pytestmark = pytest.mark.usefixtures("in_process")
SUITE = """# caf\u00e9
delegate = ["builtin", "xnnpack"]
threads = [1, 2]
rigorous = true
limit = { median = "1s", memory = "9GB" }

[[model]]
path = 'models\\add.tflite'
name = "sum"
input = { a = "data/a.npy" }
limit = "median=1ns"

[model.shape]
b = [3, 4]

[[model]]
path = "synth:square:size=8"

[[exclude]]
model = "synth:*"
delegate = "builtin"
threads = 2
"""
BRIEF = {"rounds": 1, "runs": 2, "warmup": 1, "no_check": True}


@pytest.fixture
def suite(cli):
    cli.write("project/models/add.tflite", toy_models.binary())
    np.save(cli.write("project/data/a.npy", ""), np.ones((3, 4), np.float32))
    return cli.write("project/suite.toml", SUITE).relative_to(cli.folder)


def test_a_suite_gives_each_model_its_inputs_and_gates(suite):
    result = harness.run(suite, **BRIEF)
    assert result.summary[["model", "shapes", "delegate", "threads"]].to_numpy().tolist() == [
        *(["sum", "b[3,4] a[3,4]", delegate, threads] for delegate in ("builtin", "xnnpack") for threads in (1, 2)),
        *(["synth:square:size=8", "x[1,8]", *setting] for setting in (("builtin", 1), ("xnnpack", 1), ("xnnpack", 2))),
    ]
    assert result.summary.gates[[0, 4]].tolist() == [
        "pass: --limit memory=9.00GB | fail: --limit median=1ns",
        "pass: --limit median=1.00s | pass: --limit memory=9.00GB",
    ]


def test_a_switch_has_an_opposite(cli):
    cli.write("s.toml", "model = 'synth:square:size=8'\ndelegate = 'xnnpack'\nno-check = true\nprofile = true\n")
    result = cli.once("s.toml", "--check", "--no-profile")
    assert (result.cells[0]["output_check"]["result"], result.cells[0]["profile"]) == ("match", None)
    assert {"--check", "--no-profile"} <= set(result.json["runs"][0]["command"])


def test_a_list_of_core_numbers_is_one_set():
    sets = [settings_for([TINY_CNN], {"cores": cores}).cores for cores in ([0, 1], "0,1", ["0", "1"], [[0], [0, 1]])]
    assert sets == [("0-1",), ("0-1",), ("0", "1"), ("0", "0-1")]


def test_flags_override_the_file(suite):
    chosen = settings_for([suite, TINY_CNN], {"threads": 4, "quick": True, "shape": "b=5,4", "limit": "p90=2s"})
    assert (chosen.threads, chosen.effort.preset, len(chosen.delegates)) == ((4,), QUICK, 2)
    assert [(model.inputs.shapes[0].value, model.limits) for model in chosen.models] == [((5, 4), ())] * 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_is_the_same_suite(suite, encoding):
    plain = settings_for([suite], {})
    suite.write_bytes(SUITE.replace("\n", "\r\n").encode(encoding))
    assert settings_for([suite], {}) == plain


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("threads = [", "thraeds = [", "suite.toml, line 3: there is no key 'thraeds'. Did you mean 'threads'?"),
        ("input =", "inputs =", "line 10, model 1: there is no key 'inputs'. Did you mean 'input'?"),
        ("[model.shape]", "[model.shap]", "line 13, model 1: there is no key 'shap'. Did you mean 'shape'?"),
        ("[[exclude]]", "[[excludes]]", "line 19: there is no key 'excludes'. Did you mean 'exclude'?"),
        ('name = "sum"', "rounds = 3", "line 9, model 1: 'rounds' is for the whole suite"),
        ("[1, 2]", "[1, 0]", "line 3: threads 0: expected numbers"),
        ('"xnnpack"]', '"xnpack"]', "line 2: delegate: there is no delegate 'xnpack'"),
        ('delegate = "builtin"', 'delegate = "bultin"', "exclude 1: there is no delegate 'bultin'"),
        ("true", '"yes"', "line 4: rigorous is a switch"),
        ("true", "True", "(at line 4, column 12). Text needs quotes"),
        ('"sum"', "\u201csum\u201d", "curly quotes"),
        ("'models\\add.tflite'", '"models\\new.tflite"', "line 8, model 1: path holds a control character"),
        ("'models\\add.tflite'", '"C:\\models"', "single quotes"),
        ("data/a.npy", "a.npy", "line 10, model 1: There is no file or folder 'project/a.npy'"),
        ("'models\\add.tflite'", '"add.tflite"', "Paths are relative to the suite"),
        ('path = "synth:square:size=8"', 'url = "http://127.0.0.1:1/m.tflite"', "needs the file's SHA-256"),
        ('model = "synth:*"\ndelegate = "builtin"\nthreads = 2', "", "would leave out everything"),
        ('model = "synth:*"\ndelegate = "builtin"\nthreads = 2', 'model = "*"', "leave nothing"),
    ],
)
def test_a_mistake_is_placed(suite, old, new, expected):
    suite.write_text(SUITE.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(harness.HarnessError) as raised:
        harness.run(suite)
    assert expected in str(raised.value)


@settings(max_examples=300)
@given(
    key=st.sampled_from(
        ["threads", "shape", "limit", "input", "model", "exclude", "delegate", "out", "budget", "cores"]
    ),
    table=st.sampled_from(["", "[[model]]\npath = 'synth:add'\n", "[[exclude]]\n"]),
    value=st.recursive(
        st.sampled_from(["1", "-1", "1e99", "nan", "true", "''", "'1'", "'a=b'", "1979-05-27", '"\\u0000"']),
        lambda inner: (
            st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
            | inner.map(lambda item: f"{{ path = {item} }}")
        ),
        max_leaves=4,
    ),
)
def test_any_value_is_taken_or_refused_with_the_files_name(key, table, value):
    Path("s.toml").write_text(f"{table}{key} = {value}\n")
    try:
        outcome = settings_for(["s.toml", TINY_CNN], {}).models[-1].source
    except harness.HarnessError as error:
        outcome = str(error)[:6]
    assert outcome in (TINY_CNN, "s.toml")


def test_a_url_is_fetched_once_checked_and_kept_out_of_the_run(server):
    server.body = TINY_CNN.read_bytes()
    server.length = len(server.body)
    url, sha256 = f"{server.url}/m%201.tflite?token=secret", hashlib.sha256(server.body).hexdigest()
    Path("s.toml").write_text(f'delegate = "builtin"\n[[model]]\nurl = "{url}"\nsha256 = "{sha256.upper()}"\n')
    result = harness.run("s.toml", f"{url}#sha256={sha256}", **BRIEF)
    assert (result.summary.model.tolist(), len(server.paths)) == (["m_1.tflite", "m_1.tflite #2"], 1)
    assert "secret" not in (result.directory / "run.json").read_text()
    with pytest.raises(harness.HarnessError, match=f"has the SHA-256 {sha256}"):
        harness.run(f"{url}#sha256={'0' * 64}")


def test_a_dry_run_lists_the_cells_runs_no_model_and_stores_nothing(cli, suite):
    suite.write_text(SUITE + '[[exclude]]\ndevice = "pixel"\n', encoding="utf-8")
    endless = cli.write("endless.tflite", toy_models.endless())
    result = cli("run", suite, endless, "--dry-run", "--sustain", "10m", "--json")
    assert (result.status, len(result.cells), (cli.folder / "reports").exists()) == (0, 11, False)
    assert all(11 * 600 < seconds < 11 * 620 for seconds in json.loads(result.stdout)["seconds"])
    assert "line 23, exclude 2: this matches nothing" in result.stderr
    assert "7 configurations: about 2 min" in cli("run", suite, "--dry-run", "--budget", 115).stdout
    assert cli("run", TINY_CNN, "--dry-run", "--rounds", 6, "--warmup", 10**6, "--json").json["seconds"][0] > 600
