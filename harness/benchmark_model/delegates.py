"""The delegate flags, as one of our delegates."""

from collections.abc import Iterator

from harness.benchmark_model.flags import Flags
from harness.errors import HarnessError, suggest
from harness.runtimes.delegate_kinds import LEFTOVERS
from harness.runtimes.delegates import PLUGIN_PREFIX, Delegate, make_delegate

_SWITCHES = {"use_gpu": "gpu", "use_nnapi": "nnapi", "external_delegate_path": "external"}
_GPU_BACKENDS = {"cl": "opencl", "gl": "opengl"}
# The flags that act only with a delegate, by how their names start.
_FLAG_PREFIXES = {
    "xnnpack": ("xnnpack_",),
    "gpu": ("gpu_", "delegate_serialize_", "max_delegated_partitions"),
    "nnapi": ("nnapi_", "allow_fp16", "max_delegated_partitions"),
    "external": ("external_delegate_options",),
}


def _gpu(flags: Flags) -> Iterator[str]:
    yield f"precision={'fp16' if flags['gpu_precision_loss_allowed'] else 'fp32'}"
    if backend := flags["gpu_backend"]:
        if backend not in _GPU_BACKENDS:
            raise HarnessError(f"--gpu_backend={backend}: there is no such back end. {suggest(backend, _GPU_BACKENDS)}")
        yield f"backend={_GPU_BACKENDS[backend]}"
    if flags["gpu_inference_for_sustained_speed"]:
        yield "sustained"
    # The GPU delegate takes 0 and less for its default of 1.
    if flags["max_delegated_partitions"] > 1:
        yield f"partitions={flags['max_delegated_partitions']}"
    if bool(flags["delegate_serialize_dir"]) != bool(flags["delegate_serialize_token"]):
        raise HarnessError("--delegate_serialize_dir and --delegate_serialize_token work only together. Give both.")
    if flags["delegate_serialize_dir"]:
        yield "cache"


def _nnapi(flags: Flags) -> Iterator[str]:
    if flags["delegate_serialize_dir"]:
        raise HarnessError("--delegate_serialize_dir cannot be honoured for NNAPI. Leave it out.")
    if name := flags["nnapi_accelerator_name"]:
        yield f"accelerator={name}"
    if flags["nnapi_execution_preference"] not in ("", "undefined"):
        yield f"preference={flags['nnapi_execution_preference']}"
    if flags["nnapi_allow_fp16"] or flags["allow_fp16"]:
        yield "fp16"
    # For NNAPI 0 is no limit, where the library's own default is 3.
    if flags["max_delegated_partitions"] >= 0:
        yield f"partitions={flags['max_delegated_partitions']}"


def _external(flags: Flags) -> Iterator[str]:
    if flags["allow_fp16"]:
        raise HarnessError("--allow_fp16 cannot be passed to an external delegate. Use the delegate's own option.")
    yield f"path={flags['external_delegate_path']}"
    for item in filter(None, flags["external_delegate_options"].split(";")):
        if item.count(":") != 1:
            raise HarnessError(f"--external_delegate_options: '{item}' is not KEY:VALUE. Write k1:v1;k2:v2.")
        key, value = item.split(":")
        yield f"{PLUGIN_PREFIX if key in ('path', 'libs', LEFTOVERS) else ''}{key}={value}"


def _xnnpack(flags: Flags) -> list[str]:
    wanted = {"fp16": flags["xnnpack_force_fp16"], "cache": flags["xnnpack_weight_cache_file_path"]}
    return [option for option, given in wanted.items() if given and flags["use_xnnpack"]]


def choose_delegate(flags: Flags) -> Delegate:
    """use_xnnpack has three states: left out is XNNPACK by default, false is none, and true is XNNPACK by name."""
    asked = [name for name in flags.given if name in (*_SWITCHES, "use_xnnpack") and flags[name]]
    switches = [name for name in asked if name in _SWITCHES]
    if len(switches) > 1:
        raise HarnessError(f"--{switches[0]} and --{switches[1]} cannot be applied together here. Give one.")
    builtin = flags.given.get("use_xnnpack") is False
    if not switches:
        delegate = make_delegate("builtin" if builtin else "xnnpack", _xnnpack(flags))
    elif asked[0] == "use_xnnpack" or _xnnpack(flags):
        raise HarnessError(
            f"XNNPACK can only take what --{switches[0]} leaves, and with no options. Put --use_xnnpack after "
            "that flag, without the xnnpack_ flags."
        )
    else:
        name = _SWITCHES[switches[0]]
        options = {"gpu": _gpu, "nnapi": _nnapi, "external": _external}[name](flags)
        delegate = make_delegate(name, [*options, *([f"{LEFTOVERS}=builtin"] if builtin else [])])
    active = _FLAG_PREFIXES[delegate.name] if asked else ()
    every = tuple(start for starts in _FLAG_PREFIXES.values() for start in starts)
    for name in filter(flags.changed, flags.given):
        if name.startswith(every) and not name.startswith(active):
            flags.notes.append(f"--{name} does nothing, because the delegate that reads it was not asked for.")
    if delegate.caches:
        start = (
            "and is not used in a dry run, so Init is a cold" if flags["dry_run"] else "filled first, so Init is a warm"
        )
        flags.notes.append(f"The delegate's cache is a new one of the harness's own, {start} start.")
    if flags["require_full_delegation"] and not asked:
        raise HarnessError("--require_full_delegation needs an explicit delegate. Add one, such as --use_xnnpack=true.")
    return delegate
