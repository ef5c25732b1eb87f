"""The cells of a language model: one for each length of prompt, in each configuration that its engine has."""

import hashlib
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

_PROMPT = "Explain in a few sentences why the sky is blue by day and red at sunset."
_PREFILL_TOKENS, _DECODE_TOKENS = 256, 64
# The engine's own, for a model that names none.
_CONTEXT_TOKENS = 4096
_CHOICES = "A language model runs with xnnpack, gpu or npu, and of their options takes cache, precision and libs."


def list_replies(entry: ResolvedLanguageModel) -> list[ReplyRecord]:
    request, context = entry.request, entry.contents.context_tokens
    room = context or _CONTEXT_TOKENS
    decode = request.decode_tokens or max(min(_DECODE_TOKENS, room // 4), 1)
    lengths = request.prefill_tokens or [None if request.prompt else max(min(_PREFILL_TOKENS, room // 2), 1)]
    # One for all lengths, because the size of the context changes the speed.
    needed = max(filter(None, lengths), default=0) + decode
    context = context or _CONTEXT_TOKENS * (needed // _CONTEXT_TOKENS + 1)
    return [ReplyRecord(length, decode, context) for length in lengths]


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


class LanguageCell(Cell):
    kind = "language"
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
    def job(self) -> JobDescription:
        configuration = self.configuration
        stage = LanguageStage(
            file=self.entry.file,
            prompt=self.prompt,
            reply=self.reply,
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
    def unavailable(self) -> Unavailable | None:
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
