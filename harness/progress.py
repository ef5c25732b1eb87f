"""How a run tells its caller what it is doing."""


class Progress:
    """Says nothing. Methods are called from the thread of each device."""

    def say(self, message: str) -> None:
        pass

    def advance(self, device: str, done: float, seconds_left: float | None, doing: str) -> None:
        """`done` runs from 0 to 1."""

    def transfer(self, name: str, done_bytes: int, total_bytes: int | None) -> None:
        pass
