"""A profile's slowest kinds of op, and its slowest layers."""

from harness.model.layer_names import group_repeats
from harness.report.blocks import Lines, Table
from harness.results.records.profiles import UNKNOWN_NODE, OpTime, Profile
from harness.units import UNKNOWN, count, format_core_list, format_ns, format_shape

MOST_OPS_LISTED = 10
SLOWEST_OPS_HEADERS = ["slowest ops", "as", "ran on", "count", "time", "share", "nodes", "output", "mult-adds"]
# A terminal has no room for the others beside a name.
_COLUMNS_IN_TEXT = 7
_MOST_SPANS_OF_NODES = 2
PROFILE_KEY = (
    "A profile is from a separate pass. The profiler has a cost, so use its shares and not its totals. Layers that "
    "repeat in each block share a row, with a * for the block's number. The ten slowest rows are shown, and --json has "
    "every op with its full name."
)


def describe_kernels_of(ran_on: str) -> str:
    """XNNPACK runs on the CPU too."""
    return "builtin" if ran_on == "cpu" else ran_on


def _layer(op: OpTime) -> str:
    if op.name:
        return op.name
    if op.nodes:
        return count(len(op.nodes), "layer")
    if op.partition is not None:
        return "layer not known"
    return UNKNOWN if op.index == UNKNOWN_NODE else f"node {op.index}"


def _nodes(ops: list[OpTime]) -> str:
    spans = format_core_list({node for op in ops for node in op.nodes or ()}).split(",")
    return ",".join(spans[:_MOST_SPANS_OF_NODES] + ["..."] * (len(spans) > _MOST_SPANS_OF_NODES)) or UNKNOWN


def slowest_op_rows(profile: Profile) -> list[list[str]]:
    groups = group_repeats(profile.ops, _layer, lambda op: (op.subgraph, op.op, op.ran_on, op.output_shape, op.macs))
    rows = []
    for name, ops in sorted(groups, key=lambda group: -sum(op.mean_ns for op in group[1]))[:MOST_OPS_LISTED]:
        first, spent_ns = ops[0], sum(op.mean_ns for op in ops)
        rows.append(
            [
                f"subgraph {first.subgraph}, {name}" if first.subgraph else name,
                first.op,
                describe_kernels_of(first.ran_on),
                f"{len(ops):,}",
                format_ns(spent_ns),
                f"{spent_ns / (profile.ops_ns or 1):.1%}",
                _nodes(ops),
                UNKNOWN if first.output_shape is None else format_shape(first.output_shape),
                UNKNOWN if first.macs is None else f"{first.macs * len(ops):,}",
            ]
        )
    return rows


def profile_blocks(label: str, profile: Profile) -> tuple[Lines, Table, Table]:
    by_type = [
        [name, describe_kernels_of(ran_on), str(number), format_ns(spent_ns), f"{spent_ns / (profile.ops_ns or 1):.1%}"]
        for name, ran_on, number, spent_ns in profile.by_type()
    ]
    # The table of types has XNNPACK's layout and precision, as in "Softmax (NC, F32)".
    slowest = [[name, op.partition(" (")[0], *rest][:_COLUMNS_IN_TEXT] for name, op, *rest in slowest_op_rows(profile)]
    return (
        Lines([f"profile of {label}: the mean of {profile.runs} runs in the {profile.runner} runner"]),
        Table(["op type", "ran on", "count", "time", "share"], by_type[:MOST_OPS_LISTED], 2),
        Table(SLOWEST_OPS_HEADERS[:_COLUMNS_IN_TEXT], slowest, 3),
    )
