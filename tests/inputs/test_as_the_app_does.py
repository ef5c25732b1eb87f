"""Pictures, text and stacked arrays reach the model as an app would feed them."""

import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from tokenizers import Padding, Tokenizer, Truncation, models, pre_tokenizers, processors

import harness
from harness import HarnessError
from harness.inputs.fitting import CROP, LETTERBOX, Fit, Frame
from harness.model.writer import ModelWriter
from tests.made_up.classifiers import NAMES, picker
from tests.made_up.tasks import EXPORT, filled, mediapipe_schema, with_files, with_metadata
from tests.support import codes, litert_library, shared

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "cat", "##s", "cafe", ".", "sat"]
LINES = "The cats sat.\r\n\r\nCafé dog\r\nthe the the the the the the the\r\n"
IDS = [[2, 4, 5, 6, 9, 8, 3, 0], [2, 7, 1, 3, 0, 0, 0, 0], [2, 4, 4, 4, 4, 4, 4, 3]]


def echo(dtype="float32", **shapes):
    model = ModelWriter()
    graph = model.graph()
    for name, shape in shapes.items():
        operands = [graph.input(name, shape, dtype), graph.constant(np.zeros(1, dtype))]
        graph.output(name, graph.op("ADD", operands, graph.tensor(shape, dtype)))
    return model.to_bytes()


@pytest.fixture
def run(cli, in_process):
    quick = {"runtime": litert_library(), "delegate": "builtin", "rounds": 1, "runs": 1, "warmup": 0}
    return lambda *versions, **options: harness.run(*versions, **{**quick, **options})


@pytest.fixture
def fed(run):
    """What a model that gives its inputs back was fed: by name, with the samples on the first axis."""

    def fed(model, **options):
        result = run(model, save_outputs=True, **options)
        files = sorted((result.directory / "outputs").rglob("*.npz"), key=lambda path: (len(path.stem), path.stem))
        samples = [dict(np.load(file)) for file in files]
        fed.cell, fed.files = json.loads(result.report("json"))["cells"][0], files
        return {name: np.concatenate([sample[name] for sample in samples]) for name in samples[0]}

    return fed


@pytest.fixture
def photo(cli):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (31, 53, 3), np.uint8))
    picture.save(cli.folder / "photo.png")
    return picture


def scaled(picture, size):
    return np.asarray(picture.resize(size, Image.Resampling.BILINEAR))


def test_a_crop_has_pillows_pixels(fed, photo):
    model, raw = echo(x=[1, 16, 16, 3]), {"input": "photo.png", "normalize": "0..255"}
    np.testing.assert_array_equal(fed(model, resize="crop:20", **raw)["x"][0], scaled(photo, (34, 20))[2:18, 9:25])
    np.testing.assert_array_equal(fed(model, resize="x=crop", **raw)["x"][0], scaled(photo, (27, 16))[:, 6:22])
    with pytest.raises(HarnessError, match="crop:12 cannot fill"):
        fed(model, resize="crop:12", **raw)


def test_a_letterbox_has_pillows_pixels_on_grey(fed, photo):
    expected = np.full((16, 16, 3), 114)
    expected[3:12] = scaled(photo, (16, 9))
    got = fed(echo(x=[1, 3, 16, 16]), input="photo.png", normalize="0..255", resize={"x": "letterbox"})
    np.testing.assert_array_equal(got["x"][0].transpose(1, 2, 0), expected)


@pytest.mark.parametrize("fit", ["crop", "letterbox"])
@pytest.mark.parametrize("name", ["000000000471", "000000000529"])
def test_fitted_photos_equal_those_of_other_programs(fed, name, fit):
    options = {"input": shared(f"cases/tasks/photos/{name}.jpg"), "resize": fit.replace("crop", "crop:64")}
    got = fed(echo(x=[1, 56, 56, 3]), normalize="0..255", **options)["x"][0]
    np.testing.assert_array_equal(got, Image.open(shared(f"cases/tasks/fit/{name}_{fit}.png")))


def test_a_crop_covers_any_input_and_a_letterbox_stays_inside_it():
    for width, height, *wanted in np.random.default_rng(0).integers(1, 700, (500, 4)).tolist():
        crop, box = (fit.frame((width, height), tuple(wanted)) for fit in (CROP, LETTERBOX))
        assert max(crop.left, crop.top) <= 0 <= min(box.left, box.top)
        assert box.left + box.width <= wanted[0] <= crop.left + crop.width
        assert box.top + box.height <= wanted[1] <= crop.top + crop.height
    assert Fit("crop", 256).frame((500, 375), (224, 224)) == Frame(-58, -16, 341, 256)


@pytest.mark.parametrize(
    "written", ["0.485,0.456,0.406:0.229,0.224,0.225", "123.675,116.28,103.53:58.395,57.12,57.375"]
)
def test_a_mean_and_deviation_for_each_channel(fed, photo, written):
    expected = (np.asarray(photo) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    got = fed(echo(x=[1, 31, 53, 3]), input="photo.png", normalize=written)["x"][0]
    np.testing.assert_allclose(got, expected, atol=1e-6)


@pytest.mark.parametrize("option", [{"normalize": "1,2,3:4,5"}, {"normalize": "1,2,3:4,5,0"}, {"resize": "crop:0"}])
def test_a_bad_fit_or_normalisation_is_refused(run, option):
    with pytest.raises(HarnessError, match="expected"):
        run(echo(x=[1, 8, 8, 3]), **option)


def test_golden_outputs_keep_the_pictures_that_gave_them(cli, fed, run, photo):
    model = cli.write("yolo.tflite", with_files(echo(x=[1, 16, 16, 3]), {"metadata.json": json.dumps(EXPORT)}))

    def status(golden, **options):
        return run(model, input="photo.png", expect=golden, **options).summary.status[0]

    assert fed(model, input="photo.png")["x"][0, 0, 0, 0] == np.float32(114 / 255)
    assert [status(fed.files[0]), status(fed.files[0], resize="stretch")] == ["ok", "mismatch"]
    fed(model, input="photo.png", resize="stretch")
    assert status(fed.files[0]) == "ok"
    # Earlier releases always stretched, and noted nothing of it.
    with zipfile.ZipFile(fed.files[0], "a") as archive:
        archive.comment = b'{"made_up_inputs":{}}'
    assert status(fed.files[0]) == "ok"


@pytest.mark.parametrize("names", [("input_ids", "attention_mask"), ("input_word_ids", "a_mask"), ("args_0", "args_1")])
def test_a_vocabulary_gives_berts_ids_and_mask(cli, fed, names):
    cli.write("vocab.txt", "\r\n".join(WORDS))
    model = echo("int32", **{name: [1, 8] for name in reversed(names)})
    got = fed(model, input=cli.write("lines.txt", LINES), tokenizer="vocab.txt")
    assert (got[names[0]].tolist(), got[names[1]].tolist()) == (IDS, (np.array(IDS) > 0).tolist())
    assert "text_cut" in codes(fed.cell)
    assert ("text_roles_assumed" in codes(fed.cell)) == (names[0] == "args_0")


def test_a_tokenizer_file_gives_its_own_ids(cli, fed):
    tokenizer = Tokenizer(models.WordLevel({word: 20 - at for at, word in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer, tokenizer.padding = pre_tokenizers.Whitespace(), Padding("left", pad_id=20, length=128)
    tokenizer.post_processor = processors.TemplateProcessing([{"seq": "A"}, {"ids": [17]}])
    tokenizer.save(str(cli.folder / "tokenizer.json"))
    lines = ["the cat sat .", "cat", "the " * 9]
    model = echo("int64", ids=[1, 6], mask=[1, 6], token_type_ids=[1, 6])
    got = fed(model, input={"ids": cli.write("lines.txt", "\n".join(lines))}, tokenizer="tokenizer.json")
    limits = {"padding": Padding("left", pad_id=20, length=6), "truncation": Truncation(6)}
    own = [tokenizer.compile().encode(line, **limits) for line in lines]
    assert got["ids"].tolist() == [encoding.ids for encoding in own]
    assert got["mask"].tolist() == [encoding.attention_mask for encoding in own]
    assert (got["ids"][1].tolist(), got["token_type_ids"].any()) == ([20, 20, 20, 20, 15, 17], False)


def test_a_packed_vocabulary_is_used_for_text_and_leaves_ids_alone(cli, fed):
    schema = mediapipe_schema("metadata_schema")
    options = filled(schema.BertTokenizerOptionsT(), vocabFile=[filled(schema.AssociatedFileT(), name="vocab.txt")])
    unit = filled(schema.ProcessUnitT(), optionsType=schema.ProcessUnitOptions.BertTokenizerOptions, options=options)
    model = with_metadata(echo("int32", ids=[1, 8]), inputProcessUnits=[unit])
    model = with_files(model, {"vocab.txt": "\n".join(WORDS)})
    assert fed(model, input=cli.write("lines.txt", LINES))["ids"].tolist() == IDS
    assert fed(model, input=cli.write("ids.txt", "ids\n1 2 3 4 5 6 7 8"))["ids"].tolist() == [list(range(1, 9))]


@pytest.mark.parametrize(("text", "words"), [("a\nb", "no WordPiece vocabulary"), ('{"model": 3}', "cannot read it")])
def test_what_is_no_tokenizer_is_refused(cli, run, text, words):
    with pytest.raises(HarnessError, match=f"--tokenizer .*{words}"):
        run(echo("int32", ids=[1, 8]), input=cli.write("lines.txt", LINES), tokenizer=cli.write("bad.txt", text))


def test_a_stacked_array_is_a_set_of_samples(cli, fed):
    first, second = np.arange(60, dtype=np.float32).reshape(2, 5, 6)
    np.save(cli.folder / "one.npy", np.asfortranarray(first[:, None]))
    np.savez_compressed(cli.folder / "two.npz", a=first, b=second, labels=np.arange(5))
    np.testing.assert_array_equal(fed(echo(a=[1, 6]), input="one.npy")["a"], first)
    got = fed(echo(b=[1, 6], a=[1, 6]), input="two.npz")
    np.testing.assert_array_equal([got["a"], got["b"]], [first, second])


def test_a_classifier_that_is_fed_batches_is_compared_by_its_values(cli, run):
    batches = list(np.random.default_rng(0).uniform(size=(30, 4, 8)).astype(np.float32))
    options = {"input": {"x": batches}, "shape": {"x": (4, 8)}}
    pair = {"old": picker(), "new": picker(names=NAMES)}
    agreement = json.loads(run(pair, **options).report("json"))["comparisons"][0]["agreement"]
    assert (agreement["result"], agreement["task"], agreement["value"]) == ("agree", "values", 1)
    with pytest.raises(HarnessError, match="each sample is a batch of several inputs"):
        run(pair, task="classifier", **options)


def test_an_open_batch_takes_a_stack_whole_unless_its_answers_are_asked_for(cli, run):
    np.savez(cli.folder / "set.npz", x=np.eye(6, dtype=np.float32), labels=[0, 1, 2, 3, 4, 0])

    def cell(**options):
        return json.loads(run(echo(x=[-1, 6]), input="set.npz", runtime="litert", **options).report("json"))["cells"][0]

    assert cell()["shapes"] == {"x": [6, 6]}
    labelled = cell(labels="set.npz")
    assert (labelled["shapes"], labelled["accuracy"]["top1"]) == ({"x": [1, 6]}, pytest.approx(5 / 6))
