"""--against, with real git and Git LFS."""

import hashlib
import json
import shlex
import shutil

import pytest

from tests.made_up.language_models import write_litertlm
from tests.made_up.repositories import ISOLATED, Repository
from tests.made_up.toy_models import unary
from tests.support import codes, zipped

pytestmark = pytest.mark.slow

OLD, NEW, OTHER = unary("NEG"), unary("ABS"), unary("SIGN")
GATE = ("--fail-if-slower", "5%")


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def repository(cli):
    """The command runs in it, and keeps its cache and its runs outside."""
    cli.env.update(ISOLATED)
    repository = Repository.new(cli.folder / "work")
    cli.folder = repository.folder
    return repository


@pytest.fixture
def run(cli, tmp_path):
    def once(*arguments, out=None):
        out = tmp_path / (out or f"run-{len(list(tmp_path.glob('run-*')))}")
        return cli.once(*arguments, "--delegate", "builtin", "--out", out)

    return once


def pairs(result):
    """For each new model, the label and the hash of its old one."""
    cells = result.cells
    compared = [(cells[entry["baseline"]], cells[entry["candidate"]]) for entry in result.json["comparisons"]]
    return {new["model"]: (old["model"], old["model_sha256"]) for old, new in compared}


def gates(result):
    return {result.cells[gate["cell"]]["model"]: (gate["result"], gate["message"]) for gate in result.json["gates"]}


def test_a_model_is_set_against_its_old_self_and_nothing_in_the_tree_changes(cli, repository, run):
    name = "my models/$(a) [b]*.tflite"
    repository.commit({name: OLD, "my models/other.tflite": OTHER})
    repository.write({name: NEW, "staged.txt": "x"})
    repository.git("add", "staged.txt")
    before = repository.state()
    result = run(name, "--against", "main", "--limit", "size=1B")
    assert pairs(result) == {"$(a) [b]*.tflite": ("$(a) [b]*.tflite@main", sha256(OLD))}
    assert result.json["comparisons"][0]["agreement"]["result"] == "differ"
    # The old version cannot be mended, so no limit is on it.
    assert (list(gates(result)), result.json["runs"][0]["against"]) == (["$(a) [b]*.tflite"], "main")
    assert repository.state() == before
    cli.folder = repository.folder / "my models"
    assert pairs(run("$(a) [b]*.tflite", "--against", "HEAD"))["$(a) [b]*.tflite"][1] == sha256(OLD)


def test_a_new_model_meets_its_limits_and_its_other_gates_cannot_tell(repository, run):
    repository.commit({"README": "x"})
    repository.write({"m.tflite": NEW})
    flags = ("m.tflite", "--against", "main", *GATE, "--min-agreement", "99%")
    result = run(*flags, "--limit", "size=1MB")
    assert (result.status, [gate["result"] for gate in result.json["gates"]]) == (0, ["unclear", "unclear", "pass"])
    assert "no_old_version" in codes(result.cells[0])
    assert run(*flags, "--limit", "size=1B").status == run(*flags, "--fail-if-unclear").status == 1


@pytest.mark.parametrize("whole", ["models", "models.task"])
def test_the_models_of_a_folder_or_bundle_are_paired_by_name_and_a_lost_one_fails(repository, run, whole):
    def files(models):
        return {whole: zipped(models)} if "." in whole else {f"models/{name}": file for name, file in models.items()}

    prefix = f"{whole}/" if "." in whole else ""
    repository.commit(files({"a.tflite": OLD, "b.tflite": OTHER, "lost.tflite": OLD, "data/photo.jpg": b"x"}))
    assert run(whole, out="stored").status == 0
    repository.write({"models/lost.tflite": None, **files({"a.tflite": NEW, "added.tflite": NEW, "b.tflite": OTHER})})
    for against in ("main", "../stored"):
        result, suffix = run(whole, "--against", against, *GATE), against.removeprefix("../")
        assert pairs(result) == {
            f"{prefix}{name}": (f"{prefix}{name}@{suffix}", sha256(content))
            for name, content in (("a.tflite", OLD), ("b.tflite", OTHER))
        }
        (lost,) = (finding for model, finding in gates(result).items() if "lost" in model)
        assert (result.status, lost) == (1, ("fail", "it was ok and is now missing"))
        assert gates(result)[f"{prefix}added.tflite"][0] == "unclear"
    assert list(pairs(run(f"{whole}/a.tflite", "--against", "main")).values()) == [
        (f"{prefix}a.tflite@main", sha256(OLD))
    ]
    assert pairs(run(f"{whole}/added.tflite", "--against", "main")) == {}
    assert not list(repository.folder.parent.glob("cache/**/photo.jpg"))


def test_a_suite_gives_each_name_the_path_or_address_that_it_had(repository, run, server):
    def suite(path, content):
        return f"""against = "main"\nthreads = [1, 2]
[[model]]\nname = "named"\npath = "{path}"
[[model]]\npath = "plain.tflite"
[[model]]\nname = "hosted"\nurl = "{server.url}/m.tflite"\nsha256 = "{sha256(content)}"
[[exclude]]\nmodel = "named"\nthreads = 2
"""

    repository.commit({"ci/gate.toml": suite("v1.tflite", OLD), "ci/v1.tflite": OLD, "ci/plain.tflite": OTHER})
    server.body, server.length = OLD, len(OLD)
    assert run("ci/gate.toml").status == 0
    server.body, server.length = NEW, len(NEW)
    repository.write({"ci/gate.toml": suite("v2.tflite", NEW), "ci/v1.tflite": None, "ci/v2.tflite": NEW})
    result = run("ci/gate.toml", *GATE)
    versions = {new: old for new, old in pairs(result).items() if "@" not in new and "@" in old[0]}
    assert versions == {
        "named": ("named@main", sha256(OLD)),
        "plain.tflite": ("plain.tflite@main", sha256(OTHER)),
        "hosted": ("hosted@main", sha256(OLD)),
    }
    assert (result.status, len(result.cells), len(result.json["gates"])) == (0, 10, 5)


def test_locate_takes_a_suite_that_gates_against_a_ref_and_looks_at_todays_model(cli, repository):
    repository.commit({"s.toml": 'model = ["m.tflite"]\nagainst = "main"\nfail-if-slower = "5%"\n', "m.tflite": OLD})
    result = cli("locate", "s.toml", "--delegate", "xnnpack", "--json")
    assert (result.status, len(result.json["searches"])) == (0, 1)


def test_a_pipeline_is_set_against_that_of_its_old_stages(repository, run):
    suite = 'model = ["a.tflite", "b.tflite"]\n[[pipeline]]\nname = "frame"\nstages = ["a", "b"]\n'
    repository.commit({"s.toml": suite, "a.tflite": OLD})
    repository.write({"a.tflite": NEW, "b.tflite": OTHER})
    assert list(gates(run("s.toml", "--against", "main", *GATE)).items()) == [
        ("frame", ("unclear", "it has no other version to be compared with"))
    ]
    repository.commit({"a.tflite": OLD})
    repository.write({"a.tflite": NEW})
    result = run("s.toml", "--against", "main", *GATE)
    assert (pairs(result)["frame"][0], pairs(result)["a.tflite"][1]) == ("frame@main", sha256(OLD))
    assert (list(gates(result)), "too few rounds" in gates(result)["frame"][1]) == (["frame"], True)


def test_a_language_model_has_an_old_version_too(cli, repository, native_runtime):
    write_litertlm(repository.folder / "m.litertlm", declared=128)
    repository.commit({})
    old = sha256((repository.folder / "m.litertlm").read_bytes())
    write_litertlm(repository.folder / "m.litertlm", declared=128, seed=1)
    result = cli.once("m.litertlm", "--against", "main", "--runtime", native_runtime, "--delegate", "xnnpack")
    assert pairs(result) == {"m.litertlm": ("m.litertlm@main", old)}


def test_a_link_is_followed_to_where_it_led_then(repository, run):
    def link_to(version):
        for name, target in (("current", version), ("current.tflite", "current/m.tflite")):
            (repository.folder / name).unlink(missing_ok=True)
            (repository.folder / name).symlink_to(target)

    link_to("v1")
    repository.commit({"v1/m.tflite": OLD, "v2/m.tflite": NEW})
    link_to("v2")
    for named in ("current.tflite", ".", "current", "current/m.tflite"):
        assert [old[1] for old in pairs(run(named, "--against", "main")).values()] == [sha256(OLD)]


def follow_the_advice(repository, error):
    repository.git(*shlex.split(error.partition(" with: git ")[2]))


@pytest.mark.parametrize("shallow", [True, False], ids=["shallow", "whole"])
@pytest.mark.parametrize("ref", ["main", "origin/main", "v1", "whole hash", "short hash"])
def test_the_command_that_is_advised_for_a_missing_ref_mends_it(cli, repository, run, tmp_path, ref, shallow):
    repository.commit({"m.tflite": OTHER})
    repository.git("switch", "--create", "change")
    repository.commit({"m.tflite": NEW})
    repository.git("switch", "main")
    commit = repository.commit({"m.tflite": OLD})
    repository.git("tag", "v1")
    clone = repository.clone(tmp_path / "clone", "--branch=change", "--single-branch", *["--depth=1"] * shallow)
    cli.folder, ref = clone.folder, {"whole hash": commit, "short hash": commit[:9]}.get(ref, ref)
    error = run("m.tflite", "--against", ref).error
    assert ("shallow clone" in error) == shallow
    follow_the_advice(clone, error)
    assert pairs(run("m.tflite", "--against", ref))["m.tflite"][1] == sha256(OLD)
    assert shallow or clone.git("rev-parse", "--is-shallow-repository") == "false"


def test_other_refs_that_cannot_be_had_get_their_own_advice(cli, repository, run, tmp_path):
    repository.commit({"m.tflite": OLD})
    repository.git("switch", "--create", "change")
    repository.commit({"m.tflite": NEW})
    assert "Did you mean 'main'" in run("m.tflite", "--against", "mian").error
    assert "is neither" in run("m.tflite", "--against=--output=x").error
    assert "is no file" in run("synth:matmul", "--against", "main").error
    assert "Give one" in run("m.tflite", "--against", "main", "--versions", "runtimes").error
    (outside := tmp_path / "m.tflite").write_bytes(NEW)
    assert "not a git repository" in run(outside, "--against", "main").error
    cli.folder = repository.clone(tmp_path / "whole").folder
    assert "give --against origin/main" in run("m.tflite", "--against", "main").error
    shallow = repository.clone(tmp_path / "shallow", "--depth=1")
    cli.folder = shallow.folder
    follow_the_advice(shallow, run("m.tflite", "--against", "HEAD~1").error)
    assert pairs(run("m.tflite", "--against", "HEAD~1"))["m.tflite"][1] == sha256(OLD)


def test_git_lfs_gives_the_model_and_never_its_pointer(cli, repository, run, tmp_path):
    if not shutil.which("git-lfs"):
        pytest.skip("needs git-lfs")
    repository.git("lfs", "install", "--local")
    repository.commit({".gitattributes": "*.tflite filter=lfs -text\n", "m.tflite": OLD})
    assert "git-lfs" in repository.git("show", "HEAD:m.tflite")
    # The change also takes the file out of LFS, so today's attributes do not name it.
    repository.commit({".gitattributes": None, "m.tflite": NEW})
    clone = repository.clone(tmp_path / "clone")
    cli.folder, path = clone.folder, cli.env["PATH"]

    (only_git := tmp_path / "bin").mkdir()
    (only_git / "git").symlink_to(shutil.which("git"))
    cli.env["PATH"] = str(only_git)
    assert "Git LFS, which is not installed" in run("m.tflite", "--against", "HEAD~1").error
    cli.env["PATH"] = path

    repository.folder.rename(away := tmp_path / "away")
    error = run("m.tflite", "--against", "HEAD~1").error
    away.rename(repository.folder)
    follow_the_advice(clone, error)
    repository.folder.rename(away)
    cli.env["GIT_LFS_SKIP_SMUDGE"], before = "1", clone.state()
    assert pairs(run("m.tflite", "--against", "HEAD~1"))["m.tflite"][1] == sha256(OLD)
    assert clone.state() == before


def test_a_stored_runs_model_is_found_by_its_hash_wherever_it_still_is(cli, repository, run, tmp_path):
    def old_hash(model):
        ((_, found),) = pairs(run(model, "--against", tmp_path / "stored")).values()
        return found

    repository.commit({"m.tflite": OLD})
    run("m.tflite", out="stored")
    repository.write({"renamed.tflite": NEW})
    assert old_hash("renamed.tflite") == sha256(OLD)
    # At its commit, in another checkout.
    repository.commit({"m.tflite": NEW})
    cli.folder = repository.folder = repository.folder.rename(tmp_path / "moved")
    assert old_hash("m.tflite") == sha256(OLD)
    # In the cache.
    shutil.rmtree(repository.folder / ".git")
    assert old_hash("m.tflite") == sha256(OLD)
    shutil.rmtree(tmp_path / "cache")
    error = run("m.tflite", "--against", tmp_path / "stored").error
    assert f"(SHA-256 {sha256(OLD)[:12]}) is not at" in error
    assert "Get that file back" in error


def test_a_stored_run_of_several_models_is_matched_by_name(repository, run, tmp_path):
    repository.write({"a.tflite": OLD, "b.tflite": OTHER, "new/b.tflite": NEW, "c.tflite": NEW})
    run("a.tflite", "b.tflite", "synth:matmul:m=8", "--unrelated", out="stored")
    result = run("new/b.tflite", "--against", tmp_path / "stored" / "run.json", *GATE)
    assert (pairs(result), result.status) == ({"b.tflite": ("b.tflite@stored", sha256(OTHER))}, 0)
    assert "no model here has one of those names" in run("c.tflite", "--against", tmp_path / "stored").error


def test_histories_compare_and_resuming_follow_only_the_new_models(cli, repository, run, tmp_path):
    for number in range(3):
        commit = repository.commit({"m.tflite": unary(*["NEG"] * (number + 1))})
        repository.write({"m.tflite": NEW})
        run("m.tflite", "--against", commit, out=f"history/{number}")
    history = tmp_path / "history"
    assert [len(trend["cells"]) for trend in cli("report", history, "--json").json["trends"]] == [3]
    run("m.tflite", out="plain")
    for old in (history / "0", tmp_path / "plain"):
        compared = cli("compare", old, history / "1", *GATE, "--limit", "p90=1s", "--json")
        assert [gate["gate"].split()[0] for gate in compared.json["gates"]] == ["--fail-if-slower", "--limit"]
    assert pairs(run("m.tflite", "--against", history / "2")) == {"m.tflite": ("m.tflite@2", sha256(NEW))}

    stored = json.loads((history / "2/run.json").read_text())
    (history / "2/run.json").write_text(json.dumps({**stored, "complete": False}))
    resumed = cli("run", "--resume", history / "2", "--json")
    assert (resumed.status, pairs(resumed)["m.tflite"][0]) == (0, f"m.tflite@{commit[:7]}")
