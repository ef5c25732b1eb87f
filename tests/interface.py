"""List the public interface: python -m tests.interface adds what is new to tests/stored/interface.txt."""

import ast
import inspect
import json
from pathlib import Path

import click

import harness
import harness.builder
from harness import exit_status
from harness.api.keywords import CompareOptions, LoadOptions, RunOptions
from harness.benchmark_model import flags as benchmark_flags
from harness.cli.main import cli
from harness.options import suite
from harness.report.formats.by_name import FORMATS

HERE = Path(__file__).parent
FROZEN = HERE / "stored" / "interface.txt"
RUN = HERE / "stored" / "format-1" / "finished"


def _commands():
    for name, command in cli.commands.items():
        yield f"command {name}"
        for option in (parameter for parameter in command.params if isinstance(parameter, click.Option)):
            kind = "switch" if option.is_flag else "repeatable" if option.multiple else "value"
            yield from (f"flag {name} {flag} {kind}" for flag in (*option.opts, *option.secondary_opts))
    for table in (benchmark_flags.HONOURED, benchmark_flags.NOTED, benchmark_flags.OURS):
        yield from (f"flag benchmark-model --{name}" for name in table)
    yield from (f"format {name}" for name in FORMATS)
    yield from (f"status {name} {value}" for name, value in vars(exit_status).items() if name.isupper())


def _suite_keys():
    yield from (f"suite {key}" for key in suite._TOP_KEYS)
    yield from (f"suite model.{key}" for key in (*suite._SOURCE_KEYS, *suite.FOR_EACH_MODEL))
    yield from (f"suite exclude.{key}" for key in suite.AXES)


def _members(name, value):
    yield f"api {name}"
    if inspect.isclass(value):
        for member in (member for member in vars(value) if not member.startswith("_")):
            yield from _members(f"{name}.{member}", getattr(value, member))
    elif inspect.isfunction(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                yield f"api {name}({parameter.name}) at {place}"
            elif parameter.kind == parameter.KEYWORD_ONLY:
                yield f"api {name}({parameter.name})"


def _api():
    for module in (harness, harness.builder):
        for name in module.__all__:
            yield from _members(f"{module.__name__}.{name}", getattr(module, name))
    for function, keywords in (("run", RunOptions), ("load", LoadOptions), ("compare", CompareOptions)):
        yield from (f"api harness.{function}({name})" for name in keywords.__annotations__)


def _paths(value, path):
    if isinstance(value, dict) and not path.endswith((".shapes", ".options", ".left_on_cpu", ".weight_bytes")):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _paths(inner, f"{path}.{key}")
    for inner in value if isinstance(value, list) else ():
        yield from _paths(inner, f"{path}[]")


def _documents(invoke):
    model = HERE.parent / "models" / "tiny_cnn.tflite"
    commands = {
        "report": ("report", RUN, RUN.with_name("killed")),
        "compare": ("compare", RUN, RUN, "--fail-if-slower", "5%"),
        "inspect": ("inspect", model, "--delegate", "xnnpack"),
        "dry-run": ("run", model, "--delegate", "builtin", "--dry-run"),
    }
    for name, arguments in commands.items():
        yield from _paths(json.loads(invoke(*arguments, "--json")), f"json {name}")
    result = harness.load(RUN)
    for name in ("summary", "samples", "comparisons"):
        yield from (f"column {name} {place} {column}" for place, column in enumerate(getattr(result, name).columns))
    yield from (f"column csv {at} {name}" for at, name in enumerate(result.report("csv").partition("\n")[0].split(",")))


def _warning_codes():
    """The first argument of each Notice or warn in the source, and the `code` of each optional pass."""
    trees = [ast.parse(path.read_bytes()) for path in Path(harness.__file__).parent.rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    constants = {
        node.targets[0].id: node.value.value
        for node in nodes
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Name)
        and isinstance(node.value, ast.Constant)
    }
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        given = [keyword.value for keyword in call.keywords if keyword.arg == "code"]
        if ast.unparse(call.func).endswith(("Notice", "need.warn")):
            given += call.args[:1]
        codes = (node.value if isinstance(node, ast.Constant) else constants.get(ast.unparse(node)) for node in given)
        yield from (f"warning {code}" for code in codes if isinstance(code, str))


def current(invoke):
    """`invoke` runs the command, and returns its stdout."""
    return {*_commands(), *_suite_keys(), *_api(), *_documents(invoke), *_warning_codes()}


def frozen():
    return set(FROZEN.read_text().splitlines())


if __name__ == "__main__":
    from click.testing import CliRunner

    found = current(lambda *arguments: CliRunner().invoke(cli, list(map(str, arguments))).stdout)
    FROZEN.write_text("".join(f"{line}\n" for line in sorted(found | frozen())))
