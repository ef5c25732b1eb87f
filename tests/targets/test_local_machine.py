"""What is read of a Mac. Its ps is the real one of this machine, and its sysctl is a stand-in."""

import os
import platform
import subprocess
import sys
from contextlib import closing

from harness.progress import Progress
from harness.targets.local import LocalTarget
from tests.support import require_linux_x86_64, wait_until


def test_a_macs_chip_and_load_are_read(cli, in_process, monkeypatch):
    require_linux_x86_64()
    cli.write("bin/sysctl", '#!/bin/sh\n[ "$*" = "-n machdep.cpu.brand_string" ] && echo Apple M2 Pro').chmod(0o755)
    monkeypatch.setenv("PATH", f"{cli.folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    with closing(LocalTarget(Progress())) as target:
        assert target.facts.soc == "Apple M2 Pro"
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load:
            try:
                assert wait_until(target.is_busy, 10)
            finally:
                load.kill()
        cli.write("bin/ps", "#!/bin/sh\nprintf 'Ss\\nS+\\nR+\\nU\\n'").chmod(0o755)
        assert not target.is_busy()
