"""harness.Interrupted"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.api.result import Result


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run. Its finished rounds are stored."""

    def __init__(self, result: "Result") -> None:
        super().__init__(f"the finished rounds are in {result.directory}")
        self.result = result
