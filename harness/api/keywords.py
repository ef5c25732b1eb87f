"""The keywords of `run`, `load` and `compare`, for type checkers and editors. Each means what its flag does."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypedDict

from numpy.typing import NDArray

Location = str | PathLike[str]
Texts = str | Sequence[str]
Seconds = float | str
_Data = Location | NDArray[Any] | Sequence[Location | NDArray[Any]]
_Shapes = str | Sequence[int] | Sequence[str | Sequence[int]]
_Pair = str | Sequence[float] | Sequence[str]


class _GateOptions(TypedDict, total=False):
    metric: str
    margin: str
    fail_if_slower: str
    min_agreement: str
    max_accuracy_drop: str
    max_perplexity_rise: str
    fail_if_unclear: bool
    limit: Texts | Mapping[str, str]
    limit_scope: str


class CompareOptions(_GateOptions, total=False):
    drift: str


class JudgingOptions(_GateOptions, total=False):
    baseline: Texts
    unrelated: bool
    versions: str
    no_pictures: bool


class LoadOptions(JudgingOptions, total=False):
    drift: str


class RunOptions(JudgingOptions, total=False):
    device: Texts
    delegate: Texts
    threads: int | str | Sequence[int]
    cores: int | Texts | Sequence[int]
    runtime: Location | Sequence[Location]
    custom_ops: Location
    signature: Texts
    shape: _Shapes | Mapping[str, _Shapes]
    input: _Data | Mapping[str, _Data]
    range: _Pair | Mapping[str, _Pair]
    normalize: _Pair | Mapping[str, _Pair]
    resize: Texts | Mapping[str, str]
    tokenizer: Location
    task: Texts | Mapping[str, str]
    labels: Location | Sequence[int] | Sequence[str] | NDArray[Any]
    prefill: int | str | Sequence[int]
    decode: int
    prompt: Location
    no_template: bool
    score_text: Location
    seed: int
    convert: Texts
    tag: Texts
    converter: Location
    rounds: int
    runs: int
    warmup: int
    budget: Seconds
    precision: str
    quick: bool
    rigorous: bool
    rate: float
    delay: Seconds
    sustain: Seconds
    fixed_clocks: bool
    against: Location
    timeout: Seconds
    require_full_delegation: bool
    no_check: bool
    tolerance: float | str
    expect: _Data | Mapping[str, _Data]
    save_outputs: bool
    profile: bool
    lock_wait: Seconds
    device_wait: Seconds
    device_folder: str
    cool_wait: Seconds
    label: str
    out: Location
    resume: Location
