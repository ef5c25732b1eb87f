"""Run the command in a fork of a process that has imported the package, which saves most of a short command's time.

multiprocessing has such a server too. But there can be only one, where the rig needs a second in its network
namespace, and before Python 3.12 its forks run no exit handlers, on which the command's clean-up depends.
"""

import atexit
import gc
import importlib
import io
import os
import pickle
import pkgutil
import runpy
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMIT_S = 300
# The command imports these only when it first uses them.
_LAZY_IMPORTS = ("elftools.elf.elffile", "numpy.ma", "numpy.random", "PIL.Image")
_exit_statuses = []


class ForkServer:
    """The tests' end. `prefix` goes before Python in the server's command line."""

    def __init__(self, prefix=()):
        self.stands_for = [*prefix, sys.executable, "-m", "harness"]
        self._command = [*prefix, sys.executable, __file__]
        self.environment = dict(os.environ)
        self._process = None

    def run(self, arguments, folder, environment):
        """The exit status, stdout and stderr of `python -m harness`."""
        if self._process is None:
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            self._process = subprocess.Popen(self._command, env=self.environment, **pipes)
        try:
            pickle.dump((arguments, folder, environment), self._process.stdin)
            self._process.stdin.flush()
            status, stdout, stderr = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            raise AssertionError(self.close()) from None
        # Decoded as by Popen(text=True).
        return status, *(io.TextIOWrapper(io.BytesIO(data)).read() for data in (stdout, stderr))

    def close(self):
        """Returns the server's own stderr."""
        process, self._process = self._process, None
        return process.communicate()[1].decode() if process else ""


def _import_everything():
    # The command sets it before NumPy loads. Without it NumPy starts threads, which no fork would have.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    package = importlib.import_module("harness")
    modules = [module.name for module in pkgutil.walk_packages(package.__path__, "harness.")]
    for name in (*modules, *_LAZY_IMPORTS):
        if name != "harness.__main__":
            importlib.import_module(name)
    # The first run to be read makes cattrs generate its code.
    package.load(Path(__file__).with_name("stored") / "format-1" / "finished")
    gc.freeze()


def _be_the_command(arguments, folder, environment, stdout, stderr):
    """Never returns: the command ends in an exception, SystemExit if all is well, and Python then exits."""
    for number, source in enumerate((os.open(os.devnull, os.O_RDWR), stdout, stderr)):
        os.dup2(source, number)
        os.close(source)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.path.insert(0, str(folder))
    sys.argv[1:] = arguments
    try:
        runpy.run_module("harness", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        _exit_statuses.append(ending.code)
        raise
    sys.exit("the command returned without an exit status")


def _skip_teardown():
    """The last exit handler. Freeing every module would copy the server's memory, which takes longer than a report."""
    if _exit_statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(_exit_statuses[0])


def _collect(child, pipes):
    """Its exit status, and the bytes that came through each pipe."""
    received = dict.fromkeys(pipes, b"")
    deadline = time.monotonic() + LIMIT_S
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            if time.monotonic() > deadline:
                os.kill(child, signal.SIGKILL)
                raise TimeoutError(f"the command took over {LIMIT_S} s, and wrote {list(received.values())}")
            for key, _ in selector.select(1):
                if data := os.read(key.fd, 1 << 16):
                    received[key.fd] += data
                else:
                    selector.unregister(key.fd)
                    os.close(key.fd)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), *received.values()


def _serve():
    atexit.register(_skip_teardown)
    # The folders here have names, such as `model`, that the command must not be able to import.
    del sys.path[0]
    _import_everything()
    while sys.stdin.buffer.peek():
        request = pickle.load(sys.stdin.buffer)
        (read_stdout, stdout), (read_stderr, stderr) = os.pipe(), os.pipe()
        child = os.fork()
        if child == 0:
            os.close(read_stdout)
            os.close(read_stderr)
            _be_the_command(*request, stdout, stderr)
        os.close(stdout)
        os.close(stderr)
        pickle.dump(_collect(child, (read_stdout, read_stderr)), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
