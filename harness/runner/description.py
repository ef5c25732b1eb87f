"""What a runner is asked to load."""

from dataclasses import dataclass

from harness.files import HashedFile
from harness.inputs.bound_inputs import BoundInputs
from harness.model.graph import Model, Signature
from harness.model.saved_model import SavedModel
from harness.runner.probe import Runtime
from harness.runtimes.delegates import Delegate


@dataclass(frozen=True)
class JobDescription:
    model: Model
    signature: Signature
    saved_model: SavedModel | None
    inputs: BoundInputs
    data: HashedFile  # the inputs' bytes
    runtime: Runtime
    capabilities: set[str]  # what the runner must have declared
    delegate: Delegate
    threads: int
    core_numbers: tuple[int, ...]
    delegate_files: tuple[HashedFile, ...]
    custom_op_files: tuple[HashedFile, ...]
