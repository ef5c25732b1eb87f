"""Every option, for the flags, a suite's keys and the Python keywords. --help reads it, so it imports no parser."""

from collections.abc import Mapping
from typing import Any

from harness.record import Record
from harness.results.metrics import COMPARABLE, METRICS
from harness.runtimes.delegate_kinds import KINDS


class Option(Record):
    name: str  # its flag has dashes where this has underscores
    parser: str  # a key of PARSERS in parsing.py, or "switch"
    metavar: str
    help: str
    # The field that it fills, as in "effort.rounds"; that field has the default. None where settings.py works it out.
    setting: str | None = None
    group: str = "run"  # other commands than `run` take whole groups
    repeated: bool = False
    distinct: bool = False  # a value that is given twice counts once
    for_each_model: bool = False  # a suite's [[model]] may have its own
    conflicts: tuple[str, ...] = ()

    @property
    def is_switch(self) -> bool:
        return self.parser == "switch"


_TABLE = (
    Option(
        "device",
        "name",
        "DEVICE",
        "Repeatable: local, the default; all, for every adb device; an adb serial; ssh://[USER@]HOST[:PORT], for a "
        "Linux board; or adb://HOST:PORT[/SERIAL], for the devices of another adb server.",
        "run.devices",
        "targets",
        repeated=True,
    ),
    Option(
        "runtime",
        "runtime",
        "SPEC",
        "Repeatable: litert, litert-lm, tflite-runtime, tensorflow, python:PATH, or a .so, .aar, .apk or .whl.",
        "run.runtimes",
        "targets",
        repeated=True,
        distinct=True,
    ),
    Option(
        "device_folder",
        "device_folder",
        "DIR",
        "A folder on the board or phone, in which a subfolder will hold our files. Use it where the usual place is "
        "read-only, full or mounted noexec.",
        "run.device_folder",
        "targets",
    ),
    Option(
        "delegate",
        "delegates",
        "LIST",
        f"{', '.join(KINDS)}; options as gpu:precision=fp16. Default: auto, all that the target has but reference.",
        "run.delegates",
        repeated=True,
    ),
    Option("threads", "threads", "1,2,4", "Thread counts. Default: 1.", "run.threads", repeated=True, distinct=True),
    Option(
        "cores",
        "cores",
        "big|little|all|LIST",
        "Pin to these cores. Repeatable. Default: not pinned.",
        "run.cores",
        repeated=True,
        distinct=True,
    ),
    Option("custom_ops", "library", "LIBRARY", "A library that registers ops.", "run.custom_ops"),
    Option(
        "signature",
        "name",
        "KEY",
        "Default: every signature.",
        "model.signatures",
        "signature",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "shape",
        "shape",
        "NAME=1,224,224,3",
        "Resize an input. Repeat it to sweep shapes.",
        "inputs.shapes",
        "shape",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "input",
        "file",
        "[NAME=]FILE",
        ".npy, .npz, raw bytes, text, JSON, a picture, a sound, a folder, or a stacked array. Default: random.",
        "inputs.files",
        "inputs",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "range",
        "range",
        "NAME=LOW,HIGH",
        "Bounds for an input's random values.",
        "inputs.ranges",
        "inputs",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "normalize",
        "normalisation",
        "[NAME=]HOW",
        "For pictures: 0..1, -1..1, 0..255, imagenet, MEAN,DEVIATION, or R,G,B:R,G,B for each channel's.",
        "inputs.normalisations",
        "inputs",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "resize",
        "resize",
        "[NAME=]HOW",
        "For pictures: stretch, letterbox, crop, or crop:256, which first scales the shorter side to 256. Default: by "
        "the model's metadata, or stretch.",
        "inputs.fits",
        "inputs",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "tokenizer",
        "one_file",
        "FILE",
        "A tokenizer.json or vocab.txt, which makes a sample of each line of a .txt input.",
        "inputs.tokenizer",
        "inputs",
        for_each_model=True,
    ),
    Option(
        "task",
        "task",
        "[OUTPUT=]KIND",
        "classifier, multi-label, detector, segmenter, pose, embedder or values. Default: recognised from the file.",
        "model.tasks",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "labels",
        "labels",
        "PATH|folders",
        "The truth, for accuracy: a CSV of file and label, a list in order, each input's subfolder, COCO JSON, or a "
        "folder of YOLO text files or of masks.",
        "model.labels",
        for_each_model=True,
    ),
    Option(
        "prefill",
        "token_counts",
        "32,256",
        "A language model's prompt lengths, in tokens. Default: 256, or that of --prompt.",
        "model.prefill_tokens",
        repeated=True,
        distinct=True,
        for_each_model=True,
    ),
    Option(
        "decode",
        "tokens",
        "N",
        "How many tokens a language model writes. Default: 64.",
        "model.decode_tokens",
        for_each_model=True,
    ),
    Option("prompt", "text_file", "FILE", "A text for a language model to read.", "model.prompt", for_each_model=True),
    Option(
        "no_template",
        "switch",
        "",
        "Give a language model the raw prompt, without its file's chat template.",
        "model.no_template",
        for_each_model=True,
    ),
    Option(
        "score_text",
        "text_file",
        "FILE",
        "The text on which a language model's perplexity is measured. Default: a short built-in one.",
        "run.score_text",
    ),
    Option("seed", "seed", "N", "For random inputs and the order of rounds. Default: 0.", "run.seed", "inputs"),
    Option(
        "convert",
        "precisions",
        "LIST",
        "A SavedModel's precisions, beside float32: float16, dynamic, int8.",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "tag",
        "names",
        "TAG",
        "A SavedModel's tags. Default: its only set, or serve.",
        group="conversion",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "converter",
        "python",
        "PYTHON",
        "The interpreter or environment whose TensorFlow converts. Default: this one.",
        group="conversion",
    ),
    Option("rounds", "rounds", "N", "Fresh processes for each configuration.", "effort.rounds"),
    Option("runs", "runs", "N", "Timed runs in each round.", "effort.runs"),
    Option("warmup", "runs_or_none", "N", "Untimed runs in each round.", "effort.warmup"),
    Option("budget", "seconds", "SECONDS", "Measuring time on each device.", "effort.budget_s"),
    Option("precision", "percent", "1%", "Stop once every interval is this narrow.", "effort.precision"),
    Option("quick", "switch", "", "A quarter of the default time.", conflicts=("rigorous",)),
    Option("rigorous", "switch", "", "Ten times the default time."),
    Option("rate", "rate", "PER_SECOND", "Pace the runs, like a camera.", conflicts=("delay",)),
    Option("delay", "seconds", "SECONDS", "Wait between runs."),
    Option(
        "sustain",
        "seconds",
        "10m",
        "Run one process this long, and show latency and heat over time.",
        "effort.sustain_s",
        conflicts=("runs", "budget", "precision"),
    ),
    Option(
        "fixed_clocks",
        "switch",
        "",
        "Put the phone in Android's fixed performance mode for the run, which steadies its clocks.",
        "run.fixed_clocks",
    ),
    Option(
        "baseline",
        "name",
        "WHAT",
        "The model or configuration to compare the others with, as in 'xnnpack (2 threads)'. Default: the first.",
        "judging.baselines",
        "baseline",
        repeated=True,
    ),
    Option(
        "unrelated",
        "switch",
        "",
        "The models are not versions of each other, so do not compare them.",
        "judging.unrelated",
        "baseline",
    ),
    Option(
        "against",
        "against",
        "REF|DIR",
        "Measure the old versions too: the same paths at a git ref, such as main, or the models of a stored run.",
        "run.against",
        conflicts=("unrelated",),
    ),
    Option(
        "versions",
        "versions",
        "models|runtimes",
        "What the old and the new version are. With runtimes, the first --runtime is the old one. Default: models.",
        "judging.versions",
        "baseline",
    ),
    Option("drift", "percent", "10%", "Allowance for drift between separate runs.", group="stored runs"),
    Option(
        "metric",
        "metric",
        "NAME",
        f"What to compare: {', '.join(COMPARABLE)}. Default: median.",
        "judging.metric",
        "judging",
    ),
    Option("margin", "percent", "2%", "A difference within this is `same`.", "judging.margin", "judging"),
    Option(
        "fail_if_slower",
        "percent",
        "5%",
        "Exit 1 if the new model is surely slower by more than this.",
        "judging.fail_if_slower",
        "judging",
    ),
    Option(
        "min_agreement",
        "share",
        "98%",
        "Exit 1 if the new model agrees less with the old one, in its top-1 answers, objects, pixels or the like.",
        "judging.min_agreement",
        "judging",
    ),
    Option(
        "max_accuracy_drop",
        "share",
        "1%",
        "Exit 1 if top-1, F1, mAP or mean IoU on --labels falls by more percentage points.",
        "judging.max_accuracy_drop",
        "judging",
    ),
    Option(
        "max_perplexity_rise",
        "percent",
        "5%",
        "Exit 1 if a language model's perplexity rises by more, in a new version or on another back end.",
        "judging.max_perplexity_rise",
        "judging",
    ),
    Option(
        "fail_if_unclear",
        "switch",
        "",
        "Exit 1 also when a gate cannot tell.",
        "judging.fail_if_unclear",
        "judging",
    ),
    Option(
        "limit",
        "limit",
        "p90=16ms",
        f"Exit 1 above this. The figures are {', '.join(METRICS)}; as in memory=200MB.",
        "judging.limits",
        "judging",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "limit_scope",
        "scope",
        "all|best",
        "Apply the limits to every configuration, or only to the best of each model and device. Default: all.",
        "judging.limit_scope",
        "judging",
    ),
    Option(
        "timeout",
        "seconds",
        "SECONDS",
        "Limit for one step of a runner. Default: 60, and more for a large language model.",
        "effort.timeout_s",
    ),
    Option(
        "require_full_delegation",
        "switch",
        "",
        "Fail a delegate that does not take every node.",
        "run.require_full_delegation",
    ),
    Option("no_check", "switch", "", "Do not check outputs against the builtin kernels."),
    Option(
        "tolerance",
        "tolerance",
        "0.001|2%",
        "Largest output error allowed. Default: by type and precision.",
        "run.tolerance",
    ),
    Option(
        "expect",
        "file",
        "[NAME=]FILE",
        "Check against these outputs, in place of the builtin kernels'.",
        "model.expected",
        repeated=True,
        for_each_model=True,
    ),
    Option(
        "save_outputs",
        "switch",
        "",
        "Write each configuration's outputs as .npz into the run folder.",
        "run.save_outputs",
    ),
    Option(
        "no_pictures",
        "switch",
        "",
        "Keep small copies of your pictures out of the stored run and the HTML page.",
        "run.no_pictures",
        "pictures",
    ),
    Option("profile", "switch", "", "Time each op, in a separate pass.", "run.profile"),
    Option(
        "lock_wait", "wait", "SECONDS", "Wait for another run to finish. Default: 3600.", "patience.lock_s", "waits"
    ),
    Option(
        "device_wait",
        "wait",
        "SECONDS",
        "Wait for a device that dropped. Default: 60.",
        "patience.reconnect_s",
        "waits",
    ),
    Option(
        "cool_wait", "wait", "SECONDS", "Wait for a hot device, in all. Default: 300.", "patience.cooling_s", "waits"
    ),
    Option("label", "text", "TEXT", "Names the run in a history. Default: this folder's git commit.", "run.label"),
    Option("out", "path", "DIR", "Where to store the run. Default: reports/<time>-<model>.", "run.out"),
    Option("resume", "path", "DIR", "Finish an interrupted run."),
)
OPTIONS = {option.name: option for option in _TABLE}


def names_in(*groups: str) -> tuple[str, ...]:
    return tuple(option.name for option in _TABLE if option.group in groups)


FOR_RUNS = tuple(name for name in OPTIONS if name not in names_in("stored runs"))
FOR_REPORTS = names_in("baseline", "judging", "stored runs", "pictures")
FOR_EACH_MODEL = tuple(option.name for option in _TABLE if option.for_each_model)
CONFLICTS = tuple((option.name, other) for option in _TABLE for other in option.conflicts)
# They say how to print, and are no part of a run.
ONLY_FLAGS = ("report", "format", "json", "dry_run")


def fields_for(record: str, checked: Mapping[str, Any]) -> dict[str, Any]:
    """The given options whose setting is in this record, by the name of their field."""
    settings = {name: (OPTIONS[name].setting or "").partition(".") for name in checked}
    return {field: checked[name] for name, (owner, _, field) in settings.items() if owner == record}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def opposite(flag: str) -> str:
    return flag.replace("--no-", "--") if flag.startswith("--no-") else flag.replace("--", "--no-")
