"""How much of a tensor a layer loses, channel by channel, and why. Tables have their samples along the first axis."""

from collections.abc import Sequence

import numpy as np

from harness.inputs.casting import quantise
from harness.inputs.dtypes import Array, dtype_named
from harness.model.graph import Tensor
from harness.outputs.comparison import peak, rms
from harness.outputs.fixed_tolerances import channel_axes, channel_rms
from harness.outputs.rounding import other_axes
from harness.outputs.rules import Rules
from harness.outputs.traits import Traits
from harness.outputs.value_faults import lost_channel
from harness.outputs.values import real_values_of
from harness.outputs.versions import LEAST_FOR_ANSWERS_ALONE
from harness.record import Record
from harness.results.records.located import ChannelLoss, Loss


def stored_as(tensor: Tensor, real: Array) -> Array:
    dtype = dtype_named(tensor.dtype)
    if tensor.quantisation and dtype.is_integer:
        real = np.clip(quantise(np.nan_to_num(real), tensor.quantisation), *dtype.limits)
    with np.errstate(over="ignore", invalid="ignore"):
        return real.astype(dtype.numpy)


def rounded_as(tensor: Tensor, real: Array) -> Array:
    return real_values_of(tensor, stored_as(tensor, real))


class Shares(Record):
    """Of errors, over the RMS of the right values. A whole tensor's hides a small channel that is lost."""

    of_tensor: float
    of_channels: float
    of_worst_channel: float
    axis: int | None  # of the table: the one along which the channels lose most
    channel: int


def error_shares(right: Array, errors: Array) -> Shares:
    """A transposed tensor has its channels on another axis, so each is tried."""

    def shares(axis: int | None) -> Array:
        signal, error = channel_rms(right, axis), channel_rms(errors, axis)
        return np.asarray(error / np.maximum(np.maximum(signal, error), 1e-300))

    by_axis = {axis: shares(axis) for axis in [*channel_axes(right), None]}
    axis = max(by_axis, key=lambda axis: rms(by_axis[axis]))
    # Of the channels that lose about as much as the worst, the largest matters most.
    channel = int(np.where(by_axis[axis] >= 0.9 * peak(by_axis[axis]), channel_rms(right, axis), -1).argmax())
    return Shares(float(by_axis[None][0]), rms(by_axis[axis]), max(map(peak, by_axis.values())), axis, channel)


def find_loss(tensor: Tensor, right: Array, errors: Array, is_joined: bool) -> ChannelLoss | None:
    """None unless it is quantised. `is_joined` if a concatenation gives other values the same scale."""
    if not tensor.quantisation or len(tensor.quantisation.scales) != 1:
        return None
    shares, limits = error_shares(right, errors), np.array(dtype_named(tensor.dtype).limits)
    low, high = map(float, real_values_of(tensor, limits))
    clipped = np.clip(right, low, high) - right
    axis, channel = shares.axis, shares.channel

    def of_channel(table: Array) -> Array:
        return table if axis is None else table.take(channel, axis)

    def explains(part: Array, whole: Array) -> bool:
        return rms(whole - part) < rms(part)

    kind: Loss = "weights"
    if explains(clipped, errors) or explains(of_channel(clipped), of_channel(errors)):
        kind = "clipped"
    elif explains(of_channel(rounded_as(tensor, right) - right), of_channel(errors)):
        # Which costs the channel more of its steps: a range that is wider than any value, or values larger than its
        # own.
        is_too_wide = max(-low, high) * peak(of_channel(right)) >= peak(right) ** 2
        kind = "coarse_step" if is_too_wide or axis is None else "outlier_channel"
        kind = "shared_scale" if is_joined else kind
    values = right if kind == "clipped" else of_channel(right)
    return ChannelLoss(
        kind=kind,
        axis=None if axis is None else axis - 1,
        channel=None if axis is None else channel,
        low=float(values.min()),
        high=float(values.max()),
        largest=peak(right),
        largest_channel=None if axis is None else int(np.abs(right).max(axis=other_axes(right, axis)).argmax()),
        step=tensor.quantisation.scales[0],
        stored_low=low,
        stored_high=high,
        share_clipped=float(np.mean(np.abs(clipped) > tensor.quantisation.scales[0])),
    )


def output_error(right: Sequence[Array], got: Sequence[Array], step: float, are_real: bool) -> float:
    """As a share of how much the output varies. One that has lost a channel, such as its scores, has lost all."""
    tables = np.nan_to_num(np.stack(right)), np.nan_to_num(np.stack(got))
    rules = Rules("", Traits(quantised=True), step, between_versions=True)
    with np.errstate(all="ignore"):
        # Made-up inputs, or a few, do not show how much it varies between inputs. Then it is how much its values do.
        spread = rms(tables[0] - tables[0].mean(axis=0 if are_real and len(right) >= LEAST_FOR_ANSWERS_ALONE else None))
        error = rms(tables[1] - tables[0]) / (spread if spread > step else rms(tables[0]) or 1)
        is_lost = (lost := lost_channel(rules, *tables)) is not None and lost[0] == "differ"
    return max(error, 1) if is_lost else error
