"""Android's fixed performance mode, which bounds the clocks of the CPU and the GPU. It came with Android 11.

Android cannot say whether the mode is on, and it stays on until it is turned off or the phone restarts. So a shell on
the phone holds it, and turns it off when its connection ends or falls silent. That shell can be killed outright, as
when adbd restarts. It leaves a file for that case, by which the next run turns the mode off.
"""

import secrets
from shlex import quote

_SET = "cmd power set-fixed-performance-mode-enabled"
TURN_OFF = f"{_SET} false"
ACCEPTED = b"accepted\n"
_QUIETLY = "</dev/null >/dev/null 2>&1"


def _mark(folder: str) -> str:
    return quote(f"{folder}/fixed-clocks")


def holder_script(folder: str, silence_s: int) -> str:
    """It prints ACCEPTED and holds the mode, or prints why not and ends."""
    mark, token = _mark(folder), secrets.token_hex(8)
    # After a silent drop this shell can outlast the run's return, and must then leave its successor's mode alone.
    is_ours = f'[ "$(cat {mark})" = {token} ]'
    return "\n".join(
        [
            "restore() {",
            "  trap '' HUP PIPE TERM",
            f"  {is_ours} && {TURN_OFF} {_QUIETLY} && {is_ours} && rm {mark}",
            "  exit $?",
            "}",
            "trap restore HUP PIPE TERM",
            f"echo {token} >{mark} || exit",
            # A service that takes no commands says so, and exits with 0.
            f'if said=$({_SET} true </dev/null 2>&1) && [ -z "$said" ]; then',
            f"  echo {ACCEPTED.decode().strip()}",
            f'  while read -t {silence_s} beat && [ "$beat" != end ]; do :; done',
            "  restore",
            "fi",
            f'rm {mark}; echo "${{said:-it gave no reason}}"',
        ]
    )


def leftover_script(folder: str) -> str:
    """For the holder of the device's lock."""
    return f"if [ -e {_mark(folder)} ]; then {TURN_OFF} {_QUIETLY} && rm -f {_mark(folder)}; fi; true"
