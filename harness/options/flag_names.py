"""An option's flags. It imports nothing, because --help needs it."""


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def opposite(flag: str) -> str:
    return flag.replace("--no-", "--") if flag.startswith("--no-") else flag.replace("--", "--no-")
