"""Let the default runner import its runtime on another core, while this program imports its own modules."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module


@contextmanager
def head_start(names_a_target: bool, checks_outputs: bool = True) -> Iterator[None]:
    """`names_a_target` says that the flags choose a device or a runtime, so that this runner would go unused."""
    from harness.targets.local_process import started_ahead
    from harness.targets.platforms import python_runner

    with ExitStack() as stack:
        if not names_a_target and "ANDROID_SERIAL" not in os.environ:
            stack.enter_context(started_ahead((sys.executable, str(python_runner()), "--load", "auto")))
            # The output check runs in forks.
            if checks_outputs and sys.platform == "linux":
                # That takes about as long as the first runner's imports, so no more than two cores are wanted at once.
                import_module("numpy")
                stack.enter_context(started_ahead((sys.executable, str(python_runner()), "--fork", "auto")))
        yield
