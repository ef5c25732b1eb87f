"""What the host knows of each kind of delegate."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field

from harness.notices import Notice
from harness.record import Record
from harness.results.records.cells import SAVED_MODEL
from harness.results.records.devices import DeviceFacts
from harness.runtimes import option_values as values
from harness.runtimes.npu_folders import folder_notices
from harness.runtimes.npu_modes import MODE, MODES

LEFTOVERS = "leftovers"
# The user's word on the precision in which a delegate computes, where no option of ours sets it.
COMPUTES = "computes"
ACCUMULATE = "accumulate"
CPU_NODES = "cpu_nodes"
_NNAPI_REFUSES_CPU_FROM_API_LEVEL = 29


class DelegateKind(Record):
    options: Mapping[str, values.Parser] = field(default_factory=dict)
    required: str | None = None  # an option, with an example of its value
    defaults: Mapping[str, str] = field(default_factory=dict)  # always stated, because other tools' defaults differ
    passes_on: str | None = None  # a pattern for the keys of other options, which are the vendor's own
    passed_on_form: str = "KEY=VALUE"
    options_are_capabilities: bool = True  # a runner declares each option that it has
    auto_tries: tuple[dict[str, str], ...] = ()  # the options of each cell that auto makes
    auto_from_api_level: int = 0
    delegates: bool = True  # or else it only chooses the kernels, and a delegated node is a fault
    on_cpu: bool = False  # it is a set of the runtime's own CPU kernels
    needs_gpu: bool = False
    usual_precision: str | None = "fp32"  # where no option says; None is unknown
    rewrites_graph: bool = False  # it compiles the model into another, whose nodes the runtime then reports
    loads_from_folder: bool = False  # the runner is told the folder of its libraries, and not one of them
    advice: str = "See docs/delegates.md for the runtimes that do."  # for a runtime that does not offer it
    notices: Callable[[Mapping[str, str], DeviceFacts], Iterable[Notice]] = lambda _options, _device: ()


def _nnapi_notices(options: Mapping[str, str], device: DeviceFacts) -> Iterator[Notice]:
    yield Notice("nnapi_deprecated", "Android 15 deprecates NNAPI: plan to ship the GPU delegate or XNNPACK.")
    accelerator = options.get("accelerator")
    old = (device.api_level or 0) < _NNAPI_REFUSES_CPU_FROM_API_LEVEL
    if accelerator == "nnapi-reference" or (old and not accelerator):
        yield Notice(
            "nnapi_on_cpu",
            "This may be the CPU's time: nnapi-reference is NNAPI's CPU code, which before Android 10 takes over "
            "unseen.",
        )


KINDS = {
    "builtin": DelegateKind(auto_tries=({},), delegates=False, on_cpu=True),
    "reference": DelegateKind(delegates=False, on_cpu=True),
    "xnnpack": DelegateKind({"fp16": values.switch, "cache": values.switch}, auto_tries=({},), on_cpu=True),
    "gpu": DelegateKind(
        {
            "precision": values.choice("fp32", "fp16"),
            ACCUMULATE: values.choice("fp32"),
            CPU_NODES: values.nodes,
            "backend": values.choice(values.AUTO, "opencl", "opengl", "webgpu"),
            "sustained": values.switch,
            "cache": values.switch,
            "partitions": values.count,
            LEFTOVERS: values.leftovers,
        },
        defaults={"precision": "fp32"},
        auto_tries=({"precision": "fp16"}, {"precision": "fp32"}),
        needs_gpu=True,
        advice="Add its GPU library as a second --runtime, or use a runtime that has one.",
    ),
    "nnapi": DelegateKind(
        {
            "accelerator": values.text,
            "preference": values.choice(values.AUTO, "low_power", "fast_single_answer", "sustained_speed"),
            "fp16": values.switch,
            "partitions": values.count,
            LEFTOVERS: values.leftovers,
        },
        auto_tries=({},),
        auto_from_api_level=_NNAPI_REFUSES_CPU_FROM_API_LEVEL,
        notices=_nnapi_notices,
    ),
    # NPUs compute float models in 16 bits or fewer.
    "npu": DelegateKind(
        {
            "libs": values.folder,
            "cache": values.switch,
            MODE: values.choice(*MODES),
            COMPUTES: values.choice("fp32", "fp16"),
        },
        required="libs=FOLDER",
        passes_on=r"[\w-]+\.[\w.-]+",
        passed_on_form="VENDOR.KEY=VALUE",
        usual_precision="fp16",
        loads_from_folder=True,
        rewrites_graph=True,
        notices=folder_notices,
    ),
    "external": DelegateKind(
        {
            "path": values.library,
            "libs": values.folder,
            LEFTOVERS: values.leftovers,
            COMPUTES: values.choice("fp32", "fp16"),
        },
        required="path=libfoo.so",
        passes_on=r"(?!(env|opt)\.$).+",
        usual_precision=None,
        options_are_capabilities=False,
    ),
    SAVED_MODEL: DelegateKind(
        {"optimizer": values.switch_on_by_default, "jit": values.switch},
        options_are_capabilities=False,
        delegates=False,
        advice="Add --runtime tensorflow.",
    ),
}


def kind_of(name: str) -> DelegateKind:
    """A name that is not listed, such as auto or one in a later version's stored run, has the defaults."""
    return KINDS.get(name) or DelegateKind()
