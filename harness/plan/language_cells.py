"""The cells of a language model: one for each length of prompt, in each configuration that its engine has."""

import hashlib
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from harness.notices import Notice
from harness.plan.cells import Cell, ResolvedConfiguration, Unavailable
from harness.plan.configurations import TRIED_BY_AUTO, each_delegate, resolve_core_sets
from harness.plan.models import ResolvedLanguageModel
from harness.plan.settings import Settings
from harness.results.records.cells import CellRecord, ReplyRecord
from harness.results.records.devices import DeviceFacts
from harness.runner.description import JobDescription, LanguageStage
from harness.runner.probe import Runtime
from harness.runtimes.delegates import AUTO, Delegate
from harness.runtimes.language_engine import DEFAULT_CONTEXT_TOKENS, ON_THE_CPU, backend_of, engine_default
from harness.units import list_names

_PROMPT = "Explain in a few sentences why the sky is blue by day and red at sunset."
_PREFILL_TOKENS, _DECODE_TOKENS = 256, 64
_PROMPT_START_CHARACTERS = 80
_CHOICES = "A language model runs with xnnpack, gpu or npu, and of their options takes cache, precision and libs."


def list_replies(entry: ResolvedLanguageModel) -> list[ReplyRecord]:
    request, context = entry.request, entry.contents.context_tokens
    room = context or DEFAULT_CONTEXT_TOKENS
    decode = request.decode_tokens or max(min(_DECODE_TOKENS, room // 4), 1)
    lengths = request.prefill_tokens or [None if request.prompt else max(min(_PREFILL_TOKENS, room // 2), 1)]
    # One for all lengths, because the size of the context changes the speed.
    needed = max(filter(None, lengths), default=0) + decode
    context = context or DEFAULT_CONTEXT_TOKENS * (needed // DEFAULT_CONTEXT_TOKENS + 1)
    # It breaks a long word, as a Chinese sentence is.
    first_line, *more = textwrap.wrap(" ".join((request.prompt or _PROMPT).split()), _PROMPT_START_CHARACTERS)
    prompt_start = f"{first_line} ..." if more else first_line
    return [ReplyRecord(length, decode, context, not request.no_template, prompt_start) for length in lengths]


def language_configurations(
    settings: Settings, runtimes: Sequence[Runtime], device: DeviceFacts
) -> Iterator[ResolvedConfiguration]:
    core_sets = resolve_core_sets(settings, device)
    for runtime in runtimes:
        offered = [delegate for delegate in TRIED_BY_AUTO if runtime.runner_for(delegate.capabilities)]
        for delegate, automatic in each_delegate(settings.delegates, offered):
            unavailable = None if runtime.runner_for(delegate.capabilities) else Unavailable(_CHOICES)
            # The engine takes a thread count for the CPU alone.
            for threads, cores in product(settings.threads if delegate.kind.on_cpu else (1,), core_sets):
                yield ResolvedConfiguration(
                    runtime, delegate, threads, cores, core_sets[cores], automatic=automatic, unavailable=unavailable
                )


def with_engine_default(
    configurations: Sequence[ResolvedConfiguration], entry: ResolvedLanguageModel, settings: Settings
) -> Iterator[ResolvedConfiguration]:
    """Where the user has chosen neither a delegate nor threads, what an app gets that chooses none is measured too."""
    default = engine_default(entry.contents.backends)
    is_open = settings.delegates == (Delegate(AUTO),) and not settings.has_own_threads
    yield from configurations
    for configuration in configurations:
        if default and is_open and not configuration.unavailable and configuration.delegate == default.uncached:
            yield replace(configuration, delegate=default.delegate, threads=default.threads)


class LanguageCell(Cell):
    kind = "language"
    has_dear_warm_ups = True
    entry: ResolvedLanguageModel
    model_index: int
    sweep_step: int
    reply: ReplyRecord

    @property
    def name(self) -> str:
        return self.entry.label

    @property
    def prompt(self) -> str:
        return self.entry.request.prompt or _PROMPT

    @property
    def prompt_tokens(self) -> int:
        """At most. A prompt has no more tokens than bytes, apart from a few of its template."""
        return self.reply.prefill_tokens or min(len(self.prompt.encode()), self.reply.context_tokens)

    @property
    def job(self) -> JobDescription:
        return self._job(self.reply, self.prompt_tokens + self.reply.decode_tokens)

    def untimed_job(self, step_tokens: int) -> JobDescription:
        """Its engine forces no count of tokens, which would cut or pad whatever it is given to read."""
        return self._job(replace(self.reply, prefill_tokens=None, decode_tokens=0), step_tokens)

    def _job(self, reply: ReplyRecord, step_tokens: int) -> JobDescription:
        configuration = self.configuration
        stage = LanguageStage(
            file=self.entry.file,
            prompt=self.prompt,
            reply=reply,
            graphs=self.entry.contents.graphs,
            step_tokens=step_tokens,
            delegate=configuration.delegate,
            threads=configuration.threads,
            delegate_files=configuration.delegate_files,
        )
        return configuration.job(stage)

    def record(self) -> CellRecord:
        sha256 = hashlib.sha256(self.prompt.encode()).hexdigest()
        record = self._plain_record(self.model_index)
        return replace(record, sweep_step=self.sweep_step, inputs_sha256=sha256, reply=self.reply)

    @property
    def pool_threads(self) -> int | None:
        """What an accelerator leaves gets the CPU's default."""
        return self.configuration.threads if self.configuration.delegate.kind.on_cpu else ON_THE_CPU.threads

    @property
    def is_allowed(self) -> bool:
        allowed = self.entry.contents.backends
        return not allowed or backend_of(self.configuration.delegate) in allowed

    @property
    def unavailable(self) -> Unavailable | None:
        if not self.is_allowed and not self.configuration.unavailable:
            allowed = list_names(self.entry.contents.backends)
            return Unavailable(f"its file's backend_constraint allows only {allowed}. Use that, or another file.")
        length, context = self.reply.prefill_tokens or 0, self.reply.context_tokens
        if length >= context:
            message = f"a prompt of {length:,} tokens leaves no room in its context of {context:,}. Lower --prefill."
            return Unavailable(message, "failed")
        return self.configuration.unavailable

    def _notices(self) -> Iterator[Notice]:
        length, sizes = self.reply.prefill_tokens, self.entry.contents.prefill_sizes
        if length and sizes and (left := length % max(sizes)) and left not in sizes:
            yield Notice(
                "prefill_padded",
                f"It reads {' or '.join(map(str, sizes))} tokens at a time, so {length:,} can cost as much as "
                f"{length - left + min(size for size in sizes if size > left):,}. That many would give a higher rate.",
            )
        yield from super()._notices()
