"""The whole path to a Linux board: the system's ssh, a real sshd, BusyBox, and the board's own Python."""

import json
import os
import shutil
import signal
import stat

import psutil
import pytest

from tests.made_up import toy_models
from tests.rig.board import USER_ID, make_key
from tests.support import TINY_CNN, codes, cpu_seconds, litert_library, wait_until

pytestmark = pytest.mark.slow

BUILTIN = ("--delegate", "builtin")


@pytest.fixture
def on_board(board):
    return "--device", board.name


@pytest.fixture
def measure(cli, on_board):
    return lambda *arguments: cli.once(*on_board, *arguments)


def await_message(process, words):
    assert any(words in line for line in process.stderr)


def running_model(board):
    return wait_until(lambda: next((p for p, _ in board.processes() if cpu_seconds(p) > 1.5), None))


def test_its_own_python_runs_beside_a_phone_over_one_connection(cli, board, phone):
    flags = ("--device", board.name, "--device", phone.serial, "--delegate", "xnnpack:cache,xnnpack")
    result = cli.once(TINY_CNN, *flags, "--runtime", "tflite-runtime", "--runtime", litert_library(), "--out", "out")
    ran = [(cell["device"], cell["runner"]) for cell in result.cells if cell["status"] == "ok"]
    assert {(board.name, "python"), (board.name, "c-litert"), (phone.serial, "c-litert")} == set(ran)
    assert board.relay.connections == 1
    (facts,) = [device for device in result.json["devices"] if device["name"] == board.name]
    assert facts["model"] == "Raspberry Pi 4 Model B Rev 1.4"
    assert facts["soc"] == "BCM2711"
    assert facts["clusters"][0]["max_khz"] == 1_800_000
    stored = json.loads((cli.folder / "out/run.json").read_text())
    last = [record for record in stored["rounds"] if stored["cells"][record["cell"]]["device"] == board.name][-1]
    assert last["condition"]["cpu_celsius"] == 48.7
    assert last["readings"]["clocks"][0]["cap_khz"] == 1_800_000
    wait_until(lambda: not board.processes(), 10)


def test_files_are_private_pushed_once_and_cleaned(cli, board, measure):
    cli.afresh = True
    model = cli.write("a 'model' $(touch pwned).tflite", toy_models.convolution(4, 200))
    assert measure(model, *BUILTIN).cells[0]["runtime"] == "tflite-runtime 2.14.0"
    assert board.relay.bytes_to_device > model.stat().st_size > 1_000_000
    board.relay.bytes_to_device = 0
    assert measure(model, *BUILTIN).statuses == ["ok"]
    assert board.relay.bytes_to_device < 50_000
    ours = [board.ours, *board.ours.rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in ours} == {0}
    assert {*board.home.rglob("*"), *(board.folder / "tmp").iterdir()} == {board.ours.parent, *ours}
    assert "removed" in cli("clean", "--device", board.name).stdout
    assert not board.ours.exists()


def test_another_python_and_a_plugin_are_named_by_their_place_on_the_board(cli, board, measure, plugin):
    (board.folder / "opt/bin/python3").rename(board.folder / "opt/python")
    assert "it has no python3. Install that and its package ai-edge-litert" in measure(TINY_CNN).error
    board.write("opt/bin/python3", '#!/bin/sh\nexec /usr/bin/python3.11 "$@"\n', executable=True)
    # Debian's Python is marked as managed by the system, as that of Raspberry Pi OS is.
    error = measure(TINY_CNN).error
    assert "-m pip install" not in error
    assert all(words in error for words in ("-m venv", "/bin/pip install ai-edge-litert", "--runtime litert-lm"))
    assert "no Python at '/opt/none'" in measure(TINY_CNN, "--runtime", "python:/opt/none").error

    shutil.copy(plugin, board.folder / "opt/libboard.so.1")
    board.write("etc/profile", "export LD_LIBRARY_PATH=/opt\n")
    model = cli.write("m.tflite", toy_models.unary("NEG"))
    delegates = ",".join(f"external:path={path}" for path in ("libboard.so.1", "/opt/libboard.so.1", "libnone.so"))
    result = measure(model, "--runtime", "python:/opt/python", "--delegate", delegates)
    assert result.statuses == ["ok", "ok", "unavailable"]
    assert result.cells[0]["placement"]["delegated"] == 1
    assert "libnone.so: cannot open shared object file" in result.cells[2]["message"]
    assert "there is no file 'libboard.so.1'" in cli.once(model, "--delegate", delegates).error


def test_a_pis_flags_are_told(cli, board, measure):
    board.set_flags(0x50005)
    (cell,) = measure(TINY_CNN, *BUILTIN).cells
    assert "under_voltage" in codes(cell)
    assert "hot" not in codes(cell)
    board.set_flags(0x80008)
    result = measure(TINY_CNN, *BUILTIN, "--cool-wait", 0.5)
    assert "for its throttling to end" in result.stderr
    assert codes(result.cells[0]) & {"hot", "under_voltage"} == {"hot"}


def test_a_sustained_run_tells_when_a_pi_throttled_for_want_of_voltage(cli, board, on_board):
    # It is sound at the first reading, which is the only one that the round itself keeps.
    board.write("opt/bin/vcgencmd", "#!/bin/sh\nmkdir /tmp/read && echo throttled=0x0 || echo throttled=0x50005", True)
    (cell,) = cli("run", TINY_CNN, *on_board, *BUILTIN, "--sustain", "7s", "--json", "--out", "out").cells
    (board.folder / "tmp/read").rmdir()
    assert cell["sustained"]["throttled_after_s"] == cell["sustained"]["under_voltage_after_s"] is not None
    assert "under_voltage" in codes(cell)
    assert "Its voltage was too low after" in " ".join(cli("report", "out").stdout.split())


def test_each_refusal_says_what_to_do(cli, board):
    def problem(name=board.name):
        return cli("devices", "--device", name, "--json").json["devices"][0]["problem"]

    board.write("etc/authorized_keys", "")
    assert f"ssh-copy-id -p {board.port} pi@127.0.0.1" in cli.once(TINY_CNN, "--device", board.name).error
    board.reset()
    board.write("client/known_hosts", "")
    assert "does not know its host key" in problem()
    assert (board.client / "known_hosts").read_text() == ""
    board.write("client/known_hosts", f"[127.0.0.1]:{board.port} {make_key(cli.folder / 'other')}")
    assert "its host key has changed" in problem()
    board.reset()
    # The rig's namespace has only its own loopback, so no name server is asked.
    assert "Could not resolve hostname board.invalid" in problem("ssh://board.invalid")
    assert "Connection refused" in problem("ssh://127.0.0.1:2299")
    board.write("etc/profile", "echo This account is closed.; exit 1\n")
    assert "This account is closed." in problem()


def test_the_users_configuration_and_jump_host_apply(cli, board):
    jump = f"ProxyCommand ssh -W 127.0.0.1:{board.port} -p {board.port} pi@127.0.0.1"
    board.write("etc/authorized_keys", f"no-pty {board.user_key}")
    board.configure_client(
        f"Host lab\nHostName 127.0.0.1\nPort {board.port}\nUser pi\n{jump}\nRequestTTY force\nRemoteCommand top"
    )
    result = cli.once(TINY_CNN, "--device", "ssh://lab", "--device", board.name, *BUILTIN)
    assert [(cell["device"], cell["status"]) for cell in result.cells] == [("ssh://lab", "ok")]
    assert "the same device as ssh://lab" in result.stderr


def test_a_full_disk_is_found_before_pushing(cli, board, measure):
    with board.home_mounted("size=10m"):
        assert "Free some space" in measure(TINY_CNN).error


@pytest.mark.parametrize(("options", "cause"), [("ro", "Read-only file system"), ("noexec", "mounted noexec")])
def test_a_home_that_will_not_do_gives_way_to_a_folder_in_which_the_users_files_stay(
    cli, board, measure, options, cause
):
    theirs = {"notes.txt", "files/weights.bin", "scratch/draft", "tflite-harness/README.md"}
    folder = board.folder / "tmp" / f"{options} it's $(mine)"
    for name in theirs:
        board.write(f"tmp/{folder.name}/{name}", name)
    for path in (folder, *folder.rglob("*")):
        os.chown(path, USER_ID, USER_ID)
    native, elsewhere = ("--runtime", litert_library(), *BUILTIN), ("--device-folder", f"/tmp/{folder.name}/")
    with board.home_mounted(options):
        error = measure(TINY_CNN, *native).error
        assert (cause in error, "--device-folder" in error) == (True, True)
        assert measure(TINY_CNN, *native, *elsewhere).statuses == ["ok"]
        assert list(folder.rglob("model.tflite"))
        assert cli("clean", "--device", board.name, *elsewhere).status == 0
    assert {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()} == theirs
    shutil.rmtree(folder)


def test_the_boards_own_python_needs_no_right_to_run_programs_from_its_home(board, measure):
    with board.home_mounted("noexec"):
        assert measure(TINY_CNN, *BUILTIN).statuses == ["ok"]


def test_drops_in_mid_push_and_in_mid_round_are_survived(cli, board, on_board):
    model = cli.write("large.tflite", toy_models.convolution(4, 250))
    board.relay.pull_at_bytes = 1_000_000
    flags = ("--rounds", 5, "--runs", 20, "--warmup", 1, "--json", "--out", "out")
    process = cli.start("run", model, *on_board, *BUILTIN, *flags)
    await_message(process, "lost")
    board.relay.plugged = True
    cli.await_rounds("out", 2)
    board.relay.pull()
    await_message(process, "lost")
    wait_until(lambda: not board.processes(), 10)
    board.relay.plugged = True
    (cell,) = cli.finish(process).cells
    assert (cell["status"], cell["rounds"], cell["runs"]) == ("ok", 5, 100)
    assert model.read_bytes() in [path.read_bytes() for path in board.ours.rglob("model.tflite")]
    assert not list(board.ours.rglob("*.part"))


def test_a_board_that_stays_away_is_resumed_later(cli, board, on_board):
    flags = ("--rounds", 4, "--runs", 300, "--device-wait", 0, "--json", "--out", "out")
    process = cli.start("run", TINY_CNN, *on_board, *BUILTIN, *flags)
    cli.await_rounds("out", 1)
    board.relay.pull()
    (cell,) = cli.finish(process).cells
    assert (cell["status"], "--resume" in cell["message"]) == ("failed", True)
    board.relay.plugged = True
    (cell,) = cli("run", "--resume", "out", "--json").cells
    assert (cell["status"], cell["rounds"]) == ("ok", 4)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_and_no_lock_outlives_the_harness(cli, board, on_board, measure, number):
    process = cli.start("run", cli.write("m.tflite", toy_models.endless()), *on_board, *BUILTIN)
    runner = running_model(board)
    # Stopped, it cannot see its input end, as when a delegate hangs with Python's lock held.
    runner.suspend()
    assert "another run was still measuring" in measure(TINY_CNN, "--lock-wait", 0).error
    assert measure(TINY_CNN, *BUILTIN, "--lock-wait", 0, "--dry-run").statuses == ["planned"]
    assert runner.is_running()
    ours = psutil.Process(process.pid).children()
    process.send_signal(number)
    assert cli.finish(process).status == (130 if number == signal.SIGINT else -9)
    wait_until(lambda: not board.processes(), 10)
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in ours), 10)
    assert measure(TINY_CNN, *BUILTIN, "--lock-wait", 0).statuses == ["ok"]


def test_nothing_outlives_a_link_that_falls_silent(cli, board, on_board):
    quicker = "import harness.targets.ssh.board as b, harness.targets.shell.target as t"
    quicker += "; b.LOCK_SILENCE_S = 3; t._LOCK_BEAT_S = 0.3; import harness.__main__"
    cli.command = [*cli.command[:-2], "-c", quicker]
    process = cli.start("run", cli.write("m.tflite", toy_models.endless()), *on_board, *BUILTIN, "--device-wait", 0)
    running_model(board)
    board.relay.frozen = True
    wait_until(lambda: not board.processes(), 15)
    board.relay.pull()
    assert "did not return" in "".join(cli.finish(process).stdout.split("\n"))


def test_doctor_passes_and_names_no_host(cli, board, on_board):
    cli.afresh = True
    result = cli("doctor", *on_board)
    assert (result.status, "PASSED" in result.stdout) == (0, True)
    assert "127.0.0.1" not in result.stdout
