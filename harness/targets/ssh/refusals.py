"""Turn what ssh prints when it cannot connect into what to do. Pure functions."""

from shlex import join

from harness.errors import HarnessError
from harness.targets.addresses import SshAddress
from harness.targets.base import DeviceLostError


def explain_refusal(address: SshAddress, stderr: str) -> HarnessError:
    """DeviceLostError where trying again may help."""
    destination = join(word for word in address.words if word != "--")
    said = (stderr.strip().splitlines() or ["ssh said nothing"])[-1].removeprefix("ssh: ").rstrip(".")
    if "HOST IDENTIFICATION HAS CHANGED" in stderr:
        return HarnessError(
            "its host key has changed, so it may be another machine. If you have reinstalled it, run "
            f"`ssh {destination}` and do as that says."
        )
    if "Host key verification failed" in stderr:
        return HarnessError(f"ssh does not know its host key yet. Run `ssh {destination}` once, and check the key.")
    if "Permission denied (" in stderr or "Too many authentication failures" in stderr:
        return HarnessError(
            f"it refused every key, and a password cannot be typed here. Check the user's name, and run "
            f"`ssh-copy-id {destination}`, or `ssh-add` for a key that has a passphrase."
        )
    return DeviceLostError(f"{said}. Check that `ssh {destination}` works")
