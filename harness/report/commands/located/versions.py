"""What a search found of two versions of a model, in words and as a table."""

from collections.abc import Iterator, Sequence

from harness.model.layer_names import short_name, short_names
from harness.report.blocks import Block, Lines, Table
from harness.report.commands.located.delegates import number
from harness.results.records.located import ChannelLoss, Finding, LayerError, Search
from harness.units import UNKNOWN, count, describe_node, list_names

_MOST_NODES_NAMED = 8


def _share(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return f"{share:,.0%}" if share >= 0.1 else f"{share:.1%}"


def _nodes(nodes: Sequence[int], most: int | None = _MOST_NODES_NAMED) -> str:
    return f"node{'s' if len(nodes) > 1 else ''} {list_names(list(map(str, nodes)), most)}"


def _cause(loss: ChannelLoss | None, finding: Finding) -> str:
    if loss is None:
        return (
            "Its weights are too coarse, or it has changed."
            if finding.cause == "quantisation"
            else "On the same operands, its result is not the old layer's."
        )
    channel = "Its values" if loss.channel is None else f"The values at index {loss.channel} of axis {loss.axis}"
    lost = f"{channel} run from {number(loss.low)} to {number(loss.high)}, and one step is {number(loss.step)}."
    stored = f"{number(loss.stored_low)} to {number(loss.stored_high)}"
    return {
        "shared_scale": (
            "It joins large values and small ones, such as boxes and scores, under one scale, which runs from "
            f"{stored}. {lost}"
        ),
        "outlier_channel": (
            f"A channel of outliers, at index {loss.largest_channel}, reaches {number(loss.largest)} and sets the "
            f"scale of all. {lost}"
        ),
        "clipped": (
            f"Calibration clipped its range to {stored}, but its values run from {number(loss.low)} to "
            f"{number(loss.high)}, and {_share(loss.share_clipped)} of them are cut off."
        ),
        "coarse_step": f"Its scale was calibrated for {stored}, and its values reach {number(loss.largest)}. {lost}",
        "weights": (
            "The rounding of its result does not account for that. Its weights are too coarse, or it has changed."
        ),
    }[loss.kind]


def _finding(finding: Finding) -> str:
    subject = (
        f'Input "{finding.name}"'
        if finding.op == "input"
        else f"Node {describe_node(finding.node, finding.op, short_name(finding.name))}"
    )
    is_erased = finding.output_error == 1
    harm = (
        "erases a channel of the outputs"
        if is_erased
        else f"puts the outputs off by {_share(finding.output_error)} of how much they vary"
    )
    return f"{subject} by itself {harm}. {_cause(finding.loss, finding)}"


def _remedy(search: Search, findings: Sequence[Finding]) -> Iterator[str]:
    if search.output_error_with_remedy is None:
        return
    change = f"takes the outputs' error from {_share(search.output_error)} to {_share(search.output_error_with_remedy)}"
    what = _nodes(search.float_nodes, None) if search.float_nodes else "the input"
    if any(finding.remedy for finding in findings):
        yield f"Remedy: leave {what} in float. That was tried with the old model's layers in their place, and {change}."
    else:
        yield f"Leaving {what} in float is not enough: it {change}."
    if any(finding.loss and finding.loss.kind in ("clipped", "coarse_step") for finding in findings):
        yield "The ranges come from the calibration, so check that it had inputs like these, scaled in the same way."


def version_passages(search: Search, findings: Sequence[Finding]) -> Iterator[list[str]]:
    if search.result in ("not_run", "unfinished"):
        yield [
            f"{search.model} was not compared with {search.old_model}: "
            f"{search.message or 'the search was interrupted.'}"
        ]
        return
    whole = f"its outputs are off by {_share(search.output_error)} of how much they vary"
    if findings:
        yield list(map(_finding, findings))
        yield list(_remedy(search, findings))
    elif search.result == "right":
        yield [f"No layer of {search.model} spoils it: {whole}."]
    else:
        yield [
            f"No one layer of {search.model} was found to spoil it, and {whole}. The run command says whether its "
            "answers still agree."
        ]
    notes = [
        f"Each layer ran alone on {count(search.samples, 'sample')}, on the {search.configuration.delegate} kernels."
    ]
    if not search.real_inputs:
        notes.append(
            "Those were made up, and a quantised model is only right for inputs like those that it was "
            "calibrated on. Give real ones with --input."
        )
    if search.unpaired_nodes:
        notes.append(f"{search.old_model} has no counterpart of {_nodes(search.unpaired_nodes)}, which went unchecked.")
    yield [" ".join(filter(None, [*notes, search.message]))]


def ranked(layers: Sequence[LayerError]) -> list[LayerError]:
    return sorted(layers, key=lambda layer: (-(layer.output_error or 0), -layer.of_channels))


def layer_table(search: Search, places: slice) -> Table:
    names = short_names(layer.name for layer in search.layers)
    rows = [
        [
            layer.op if layer.op == "input" else f"{layer.node} {layer.op}",
            names[layer.name],
            *map(_share, (layer.of_tensor, layer.of_channels, layer.of_worst_channel, layer.output_error)),
        ]
        for layer in ranked(search.layers)[places]
    ]
    return Table(["node", "name", "own error", "by channel", "worst channel", "in the outputs"], rows, text_columns=2)


def layer_blocks(search: Search, most: int) -> list[Block]:
    """The worst layers, and how to read them."""
    key = (
        "A layer's own error is a share of its values: of them all, of each channel's, and of its worst channel's. The "
        "last column is how far that alone moves the model's outputs."
    )
    return [layer_table(search, slice(most)), Lines([key] if search.layers else [], joined=True)]
