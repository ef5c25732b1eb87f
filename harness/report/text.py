"""Users' text, with nothing in it that a terminal would obey."""


def printable(text: str) -> str:
    """Names come from files and devices, and must not carry escape sequences to a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def first_sentence(text: str) -> str:
    """For where there is no room for a whole message."""
    return text.split(". ")[0].rstrip(".")
