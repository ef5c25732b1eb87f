"""What a runner is asked to load."""

from harness.inputs.feeding.bound_inputs import BoundInputs
from harness.model.graph import Model, Signature
from harness.model.language_model import ReplyGraph
from harness.model.saved_model import SavedModel
from harness.record import Record
from harness.results.records.cells import ReplyRecord
from harness.runner.probe import Runtime
from harness.runtimes.delegates import Delegate
from harness.storage.files import HashedFile


class Stage(Record, kw_only=True):
    """One model of a job, and what it runs on."""

    delegate: Delegate
    threads: int
    delegate_files: tuple[HashedFile, ...]
    custom_op_files: tuple[HashedFile, ...] = ()
    times: int = 1  # that it runs in one frame
    cache_folder: str | None = None  # on the target


class ModelStage(Stage, kw_only=True):
    model: Model
    signature: Signature
    saved_model: SavedModel | None
    inputs: BoundInputs
    data: HashedFile  # the inputs' bytes


class LanguageStage(Stage, kw_only=True):
    file: HashedFile
    prompt: str
    reply: ReplyRecord  # with no tokens to decode, the engine forces no counts, and times nothing
    graphs: tuple[ReplyGraph, ...]
    step_tokens: int  # about the most that one step of the job reads and writes


class JobDescription(Record):
    stages: tuple[ModelStage | LanguageStage, ...]  # they share one process, and run in this order
    runtime: Runtime
    capabilities: set[str]  # what the runner must have declared
    core_numbers: tuple[int, ...]
