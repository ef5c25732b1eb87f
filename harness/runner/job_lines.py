"""Stage what a job needs on its target, and put it in the protocol's words."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.results.records.cells import SAVED_MODEL
from harness.runner.description import LanguageStage, ModelStage, Stage
from harness.runner.language_placement import MOST_LOG_BYTES
from harness.runner.launcher import Program, folder_of
from harness.runner.protocol import Line
from harness.runtimes.delegate_kinds import COMPUTES, LEFTOVERS
from harness.runtimes.delegates import ENVIRONMENT_PREFIX, PLUGIN_PREFIX
from harness.storage.files import HashedFile
from harness.targets.base import Target

_OWN_OPTIONS = ("path", "libs", LEFTOVERS, COMPUTES)
# For its timeout, a language model goes through all its weights for each token, at the pace of a slow core.
_SLOWEST_BYTES_PER_S = 500_000_000
# Loading it and filling its cache can take as long as this many tokens.
_LEAST_STEP_TOKENS = 100


def _name(name: str | None) -> bytes:
    return (name or "").encode()


def with_language_model(target: Target, stage: LanguageStage, program: Program) -> Program:
    reply = stage.reply
    lines: list[Line] = [
        ("model", *target.stage([stage.file])),
        ("prompt", stage.prompt.encode()),
        ("tokens", reply.prefill_tokens or 0, reply.decode_tokens, reply.context_tokens),
    ]
    lines += [("chat",)] if reply.with_template else []
    work_s = stage.file.size_bytes * max(stage.step_tokens, _LEAST_STEP_TOKENS) // _SLOWEST_BYTES_PER_S
    return replace(
        program,
        header=(*program.header, *lines),
        timeout_s=program.timeout_s + work_s,
        stderr_kept_bytes=MOST_LOG_BYTES,
    )


def model_lines(target: Target, stage: ModelStage, data: HashedFile | None, samples: int | None) -> Iterator[Line]:
    """`data` and `samples` are for other inputs than its own."""
    if stage.saved_model and stage.delegate.name == SAVED_MODEL:
        target.stage(stage.saved_model.files)
        yield ("model", str(stage.saved_model.folder.absolute()))
        yield ("option", "tags", ",".join(stage.saved_model.tags))
    else:
        yield ("model", *target.stage([stage.model.file]))
    yield ("signature", stage.signature.subgraph, _name(stage.signature.key))
    for feed in stage.inputs.feeds:
        yield ("input", feed.port.tensor_index, _name(feed.port.signature_name), feed.need.dtype.name, *feed.need.shape)
    for port in stage.signature.outputs:
        yield ("output", port.tensor_index, _name(port.signature_name), port.tensor.dtype)
    yield ("data", *target.stage([data or stage.data]), samples or stage.inputs.samples)


def with_delegate(target: Target, stage: Stage, program: Program) -> Program:
    """Stage the delegate's libraries, and add its lines and environment."""
    delegate = stage.delegate
    paths = target.stage(stage.delegate_files) if stage.delegate_files else []
    custom_paths = target.stage(stage.custom_op_files) if stage.custom_op_files else []
    lines: list[Line] = [("delegate", delegate.name), ("threads", stage.threads)]
    lines += [("custom_ops", path) for path in custom_paths[:1]]
    lines += [("cache", stage.cache_folder)] if stage.cache_folder else []
    lines += [("plain_leftovers",)] if LEFTOVERS in delegate.options else []
    environment = dict(program.environment)
    libs = folder_of(paths[-1]) if paths else ""
    if delegate.installed_library:
        lines.append(("delegate_library", delegate.installed_library))
    elif paths:
        lines.append(("npu_folder", libs) if delegate.kind.loads_from_folder else ("delegate_library", paths[0]))
    if delegate.cpu_nodes:
        # LiteRT 2's accelerators take this from no option.
        environment["LITERT_GPU_DEBUG_EXCLUDE_NODES"] = ",".join(map(str, delegate.cpu_nodes))
    if "libs" in delegate.options and target.traits.dsp_folders:
        environment["ADSP_LIBRARY_PATH"] = f"{libs};{target.traits.dsp_folders}"
    for key, value in delegate.options.items():
        if key.startswith(ENVIRONMENT_PREFIX):
            environment[key.removeprefix(ENVIRONMENT_PREFIX)] = value.replace("{libs}", libs)
        elif key not in _OWN_OPTIONS:
            lines.append(("option", key.removeprefix(PLUGIN_PREFIX), value.replace("{libs}", libs)))
    if target.traits.runs_android_libraries and (custom_paths or "path" in delegate.options):
        # Such a library calls back into the runtime. Android's linker shows it the symbols of preloaded libraries, and
        # not those of one that was opened with RTLD_GLOBAL. It splits this variable at spaces and colons.
        runtime = program.runtime_library
        if runtime and not re.search(r"[ :]", runtime):
            preloaded = dict.fromkeys([runtime, *environment.get("LD_PRELOAD", "").split(":")])
            environment["LD_PRELOAD"] = ":".join(filter(None, preloaded))
    companions = (paths if "libs" in delegate.options else paths[1:]) + custom_paths[1:]
    return replace(
        program,
        header=(*program.header, *lines),
        library_folders=tuple(dict.fromkeys([*map(folder_of, companions), *program.library_folders])),
        environment=environment,
    )
