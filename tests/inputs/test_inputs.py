"""Flags and files in, the values that a runner would get out."""

import hashlib
import json
import pickle
import wave

import numpy as np
import pandas as pd
import png
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from harness.errors import HarnessError
from harness.inputs import request as flags
from harness.inputs.dtypes import decode, dtype_named, encode
from harness.inputs.feeding.bound_inputs import InputBinder
from harness.inputs.files.text import parse_numbers
from harness.inputs.need import Need
from harness.model.graph import Quantisation
from harness.model.reader import read_model
from tests.made_up import toy_models
from tests.made_up.toy_models import identity
from tests.support import shared

TABLE = np.array([[1.5, -2, 3], [4, 5.25, 6]], np.float32)
HALF_STEPS = Quantisation((0.5,), (10,))


@pytest.fixture
def bind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def bind(content, *files, shapes=(), ranges=(), normalize=(), seed=0):
        (tmp_path / "model.tflite").write_bytes(content)
        model = read_model(tmp_path / "model.tflite")
        request = flags.InputRequest(
            seed,
            tuple(map(flags.parse_shape, shapes)),
            tuple(map(flags.parse_file, files)),
            tuple(map(flags.parse_range, ranges)),
            tuple(map(flags.parse_normalisation, normalize)),
        )
        binder = InputBinder(request, model.signatures)
        return [binder.bind(model, model.signatures[0], step) for step in binder.sweep(model.signatures[0])]

    return bind


@pytest.fixture
def feed(bind):
    """The first input's values, and its warnings."""

    def feed(*args, **options):
        first = bind(*args, **options)[0].feeds[0]
        return first.sample(0), {notice.code for notice in first.need.notices}

    return feed


def assert_fed(fed, expected, warnings=()):
    np.testing.assert_array_equal(fed[0], expected, strict=True)
    assert fed[1] == set(warnings)


def test_random_values_are_the_same_on_every_host_and_differ_by_seed(feed):
    # NumPy documents this stream for RandomState and promises to keep it.
    expected = np.random.RandomState([7, 0]).uniform(-1, 1, (2, 3)).astype(np.float32)
    assert_fed(feed(identity(), seed=7), expected)
    assert not np.array_equal(feed(identity(), seed=8)[0], expected)


@pytest.mark.parametrize("dtype", ["int2", "int4", "uint4", "int8", "bool", "float16", "complex64", "uint64", "string"])
def test_bytes_decode_to_the_values_that_were_encoded(feed, dtype):
    values = feed(identity((3, 5), dtype))[0]
    assert len({hashlib.sha1(repr(value).encode()).digest() for value in values.flat}) > 1
    np.testing.assert_array_equal(decode(encode(values, dtype_named(dtype)), dtype_named(dtype), (3, 5)), values)


def test_narrow_integers_and_strings_have_the_runtimes_layout():
    assert encode(np.array([1, -2, 7], np.int8), dtype_named("int4")) == b"\xe1\x07"
    strings = np.array([b"ab", b""], dtype=object)
    assert encode(strings, dtype_named("string")) == np.array([2, 16, 18, 18], "<i4").tobytes() + b"ab"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"axis": 1},
        {"op": "EMBEDDING_LOOKUP"},
        {"through": ["RESHAPE"]},
        {"through": ["SELECT_V2"]},
        {"through": ["RESHAPE", "CAST"], "dtype": "int64"},
        {"through": ["CAST"], "dtype": "uint8"},
    ],
)
def test_random_indices_cover_the_table_and_stay_inside_it(feed, options):
    assert set(feed(toy_models.lookup(rows=5, **options))[0]) == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("op", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
def test_random_divisors_are_never_zero(bind, op):
    dividend, divisor = bind(toy_models.binary(op, (5000,), "int32"))[0].feeds
    assert (dividend.sample(0).min(), divisor.sample(0).min()) == (0, 1)


def test_range_overrides_and_is_checked(feed):
    assert set(feed(toy_models.lookup(), ranges=["ids=7,8"])[0]) == {7, 8}
    assert set(feed(identity((99,), "int8", HALF_STEPS), ranges=["0=0.0,1.0"])[0]) == {10, 11, 12}
    for dtype, bounds in (("uint8", "0,256"), ("int32", "0.5,2"), ("float16", "0,1e9")):
        with pytest.raises(HarnessError, match="does not fit input 'x'"):
            feed(identity(dtype=dtype), ranges=[f"x={bounds}"])


@pytest.mark.parametrize(
    "saved", [TABLE, np.asfortranarray(TABLE), TABLE.astype(">f4"), TABLE.astype("f8"), TABLE[None]]
)
def test_arrays_in_any_layout_give_the_same_values(feed, saved):
    np.save("x.npy", saved)
    assert_fed(feed(identity((1, 2, 3)), "x.npy"), TABLE[None])


@pytest.mark.parametrize("name", ["b", "serving_default_b:0", "0"])
def test_files_bind_by_signature_name_tensor_name_or_index(bind, name):
    np.save("x=1.npy", np.ones((3, 4), np.float32))
    given_feed, random_feed = bind(toy_models.binary(), f"{name}=x=1.npy")[0].feeds
    assert (given_feed.port.name, given_feed.need.shape, given_feed.bounds) == ("b", (3, 4), None)
    assert random_feed.bounds is not None


def test_npz_and_json_bind_by_their_own_names(bind, tmp_path):
    np.savez("named.npz", a=TABLE, b=-TABLE)
    np.savez_compressed("unnamed.npz", -TABLE, TABLE)
    (tmp_path / "x.json").write_text(json.dumps({"a": TABLE.tolist(), "b": (-TABLE).tolist()}), encoding="utf-8-sig")
    for name in ("named.npz", "unnamed.npz", "x.json"):
        b, a = bind(toy_models.binary(shape=(2, 3)), name)[0].feeds
        np.testing.assert_array_equal([a.sample(0), b.sample(0)], [TABLE, -TABLE])


def test_raw_bytes_settle_one_open_dimension(feed):
    TABLE.tofile("x.bin")
    assert_fed(feed(identity((-1, 3)), "x.bin"), TABLE)
    with pytest.raises(HarnessError, match=r"needs \[\?,4\] but got 24 raw bytes"):
        feed(identity((-1, 4)), "x.bin")


def test_a_folder_is_a_cycle_of_samples_in_natural_order(bind, tmp_path):
    (tmp_path / "samples").mkdir()
    (tmp_path / "samples" / ".DS_Store").write_bytes(b"\0")
    for number in (10, 2, 1):
        np.save(f"samples/s{number}.npy", TABLE * number)
    (samples,) = bind(identity(), "samples")[0].feeds
    assert [samples.sample(at)[0, 2] for at in range(samples.samples)] == [3, 6, 30]


def test_real_values_are_quantised_and_clipping_is_told(feed):
    np.save("x.npy", np.array([-1, 0.25, 0.2, 1000], np.float32))
    assert_fed(feed(identity((4,), "int8", HALF_STEPS), "x.npy"), np.array([8, 11, 10, 127], np.int8), ["clipped"])


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([0.5], "int32", "whole numbers but got 0.5"),
        ([300], "uint8", "0 to 255, but got 300"),
        ([2], "bool", "0 to 1, but got 2"),
        ([2.0**63], "int64", "but got 9223372036854775808"),
        ([1e6], "float16", "cannot hold"),
        ([1j], "float32", "complex"),
        (["a"], "float32", "other than numbers"),
        ([1], "string", "needs strings"),
    ],
)
def test_a_cast_that_would_change_a_value_is_refused(feed, values, dtype, expected):
    np.save("x.npy", np.array(values))
    with pytest.raises(HarnessError, match=expected):
        feed(identity((1,), dtype), "x.npy")


@pytest.mark.parametrize("values", [[0.1], [2**24 + 1]])
def test_rounding_is_told(feed, values):
    np.save("x.npy", np.array(values))
    assert feed(identity((1,)), "x.npy")[1] == {"rounded"}


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_nothing_is_unpickled(feed, tmp_path):
    np.save("x.npy", np.array([Trap()]), allow_pickle=True)
    np.savez("x.npz", x=np.array([Trap()]))
    (tmp_path / "bare.npy").write_bytes(pickle.dumps(Trap()))
    for name in ("x.npy", "x.npz", "bare.npy"):
        with pytest.raises(HarnessError, match=name):
            feed(identity((1,)), name)
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    "content",
    [
        b"1.5,-2,3\n4,5.25,6",
        b"\xef\xbb\xbf1.5,-2,3\r\n\r\n4,5.25,6\r\n\r\n",
        b"1.5,-2,3\r4,5.25,6\r",
        b"sep=;\nleft, top;b;c\n1,5;-2;3\n4;5,25;6\n;;\n",
        "a\tb\tc\n1.5\t-2\t3\n4\t5.25\t6\n".encode("utf-16"),
        'Mesures d\'été, brutes\n\n"a","b","c"\n"1,5","-2","3"\n"4","5,25","6"\n'.encode("cp1252"),
        b"# saved by numpy\n  1.5e+00   -2.0 3\n4 5.25 6 \n",
        b"Run 1\nx, y, z\n1.5 -2 3 # first\n4 5.25 6",
        b"1.5, -2, 3,\n4, 5.25, 6,\n",
        b"1.5\n-2\n3\n4\n5.25\n6\n",
        *(
            pd.DataFrame(TABLE, columns=names).to_csv(index=index).encode()
            for names in (None, list("abc"))
            for index in (0, 1)
        ),
    ],
)
def test_text_as_people_save_it(feed, tmp_path, content):
    (tmp_path / "x.csv").write_bytes(content)
    assert_fed(feed(identity((1, 2, 3)), "x.csv"), TABLE[None])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,2,3\n4,,6", "line 2, column 2: the value is missing"),
        ("1,2,x\n4,5,6\n7,8,9", "line 1, column 3: 'x' is not a number"),
        ("1,2,3\n\n4,5", "line 3 has 2 values but line 1 has 3"),
        ("1,234;2;3\n4;5;6", "decimals or thousands"),
        ("1,2\n3,4\n5,6", r"needs \[2,3\] but got 3 rows of 2 values"),
        ("a,b,c\n", "no numbers"),
        ("1,2,3\n#DIV/0!,5,6\n7,8,9", "line 2, column 1: '#DIV/0!' is not a number"),
        ("NA,NA,NA\n1,2,3\n4,5,6", "line 1, column 1"),
        ("10%,20%,30%\n1,2,3\n4,5,6", "line 1, column 1"),
    ],
)
def test_doubtful_text_is_refused_with_its_place(feed, tmp_path, content, expected):
    (tmp_path / "x.csv").write_text(content)
    with pytest.raises(HarnessError, match=expected):
        feed(identity(), "x.csv")


@given(
    arrays(np.float64, st.tuples(st.integers(1, 4), st.integers(2, 4)), elements=st.floats(allow_nan=False)),
    st.sampled_from([",", ";", "\t", " ", ", "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_table_reads_back_exactly(table, separator, newline):
    text = newline.join(separator.join(map(repr, row)) for row in table.tolist())
    np.testing.assert_array_equal(parse_numbers(text, Need("x", dtype_named("float64"), table.shape)), table)


@given(st.text('0123456789.,;-+ej()"\t \n#x', max_size=30))
def test_any_text_gives_the_right_shape_or_a_message(text):
    try:
        assert parse_numbers(text, Need("x", dtype_named("float32"), (-1, 2))).shape[1] == 2
    except HarnessError as error:
        assert str(error).endswith(".")  # noqa: PT017


@pytest.mark.parametrize(
    ("name", "content", "code"), [("x.csv", '1\n""\n2\n', "empty_row"), ("x.dat", "0.1\n0.2\n", "raw_or_text")]
)
def test_doubts_that_an_open_shape_cannot_settle_are_told(feed, tmp_path, name, content, code):
    (tmp_path / name).write_text(content)
    assert feed(identity((-1,)), name)[1] == {code}


def test_files_that_would_time_the_wrong_work_are_refused(feed):
    np.save("empty.npy", np.zeros((0, 640), np.float32))
    Image.new("RGB", (50, 50)).save("x.png")
    Image.fromarray(np.ones((4, 4), np.float32)).save("x.tiff")
    for name, shape, words in (
        ("empty.npy", (-1, 640), "no values"),
        ("x.png", (-1, 640), "a picture"),
        ("x.tiff", (4, 4, 1), "32-bit"),
    ):
        with pytest.raises(HarnessError, match=words):
            feed(identity(shape), name)


def test_strings_are_lines(feed, tmp_path):
    (tmp_path / "x.txt").write_bytes("\ufeffhello, wörld\r\n\r\n東京\r\n".encode())
    assert feed(identity((-1,), "string"), "x.txt")[0].tolist() == ["hello, wörld".encode(), "東京".encode()]


@pytest.mark.parametrize(
    ("dtype", "normalize", "expected"),
    [
        ("float32", [], [1, 0, 0.2]),
        ("float32", ["-1..1"], [1, -1, -0.6]),
        ("float32", ["x=51,2"], [102, -25.5, 0]),
        ("uint8", [], [255, 0, 51]),
        ("int8", [], [127, -128, -77]),
        ("int8", ["-1..1"], [12, 8, 9]),
    ],
)
def test_pictures_are_resized_and_normalised(feed, dtype, normalize, expected):
    Image.new("RGB", (30, 20), (255, 0, 51)).save("x.png")
    model = identity((-1, 8, 6, 3), dtype, None if dtype == "float32" else HALF_STEPS)
    assert_fed(feed(model, "x.png", normalize=normalize), np.broadcast_to(np.array(expected, dtype), (1, 8, 6, 3)))


def test_pictures_turn_upright_and_fit_channels_first(feed):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (30, 20)).save("x.jpg", exif=exif)
    assert feed(identity((1, 3, -1, -1)), "x.jpg")[0].shape == (1, 3, 30, 20)
    Image.fromarray(np.full((4, 4), 0x8080, np.uint16)).save("deep.png")
    assert_fed(feed(identity((1, 4, 4, 1), "uint8"), "deep.png"), np.full((1, 4, 4, 1), 128, np.uint8))


def test_sound_is_scaled_mixed_and_padded(feed):
    with wave.open("x.wav", "wb") as sound:
        sound.setparams((2, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.array([16384, 0, -32768, -32768, 0, 0], "<i2").tobytes())
    told = ["audio_channels", "audio_length"]
    assert_fed(feed(identity((1, 4)), "x.wav"), np.array([[0.25, -1, 0, 0]], np.float32), told)
    assert_fed(feed(identity((-1, 2), "int16"), "x.wav"), np.array([[16384, 0], [-32768, -32768], [0, 0]], np.int16))


def test_an_open_dimension_becomes_one_with_a_warning_unless_it_is_the_batch(feed):
    assert feed(identity((-1, 3)))[1] == set()
    values, warnings = feed(identity((1, -1, 3)))
    assert (values.shape, warnings) == ((1, 1, 3), {"dynamic_dimension"})


def test_swept_inputs_advance_together(bind):
    steps = bind(toy_models.binary(), shapes=["a=1,4", "b=2,4", "1=3,4", "b=5x4"])
    assert [[feed.need.shape for feed in step.feeds] for step in steps] == [[(2, 4), (1, 4)], [(5, 4), (3, 4)]]
    with pytest.raises(HarnessError, match="advance together"):
        bind(toy_models.binary(), shapes=["a=1,4", "a=2,4", "b=1,4", "b=2,4", "b=3,4"])


def test_a_wrong_shape_names_the_input_what_it_needs_and_what_it_got(bind):
    np.save("x.npy", np.zeros((3, 8, 8), np.float32))
    with pytest.raises(HarnessError, match=r"input 'x' needs \[\?,8,8,3\] but got \[3,8,8\]"):
        bind(identity((-1, 8, 8, 3)), "x.npy")
    with pytest.raises(HarnessError, match=r"input 'x' needs \[\?,8,8,3\] but got \[1,9,9,3\]"):
        bind(identity((-1, 8, 8, 3)), shapes=["x=1,9,9,3"])


def test_a_huge_header_is_refused_before_anything_is_allocated(bind, tmp_path):
    with (tmp_path / "x.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": (10**13, 3)})
    with pytest.raises(HarnessError, match="past the limit"):
        bind(identity((-1, 3)), "x.npy")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["25\N{DEGREE SIGN}C", "\xe9", "5 \N{MICRO SIGN}m \xd7 2", "\u201cna\xefve\u201d \u20ac1"]
)
def test_short_text_is_read_as_it_was_written(feed, tmp_path, text, encoding):
    (tmp_path / "x.txt").write_bytes(text.encode(encoding))
    assert feed(identity((1,), "string"), "x.txt")[0].tolist() == [text.encode()]


@pytest.mark.parametrize(("ink", "expected"), [(0, [0, 1]), (255, [1, 0])])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_ink_on_a_transparent_picture_stays_visible(feed, mode, ink, expected):
    drawing = Image.new("RGBA", (2, 1), (0, 0, 0, 0))
    drawing.putpixel((0, 0), (ink, ink, ink, 255))
    drawing.convert(mode).save("x.png")
    assert feed(identity((1, 1, 2, 1)), "x.png")[0].ravel().tolist() == expected


@pytest.mark.parametrize("channels", [1, 3])
def test_a_16_bit_png_keeps_its_depth_for_a_float_input(feed, tmp_path, channels):
    values = 1000 + np.arange(4 * channels).reshape(2, 2 * channels)
    with (tmp_path / "x.png").open("wb") as stream:
        png.Writer(2, 2, greyscale=channels == 1, bitdepth=16).write(stream, values.tolist())
    np.testing.assert_allclose(
        feed(identity((1, 2, 2, channels)), "x.png")[0].ravel() * 65535, values.ravel(), atol=0.01
    )


def test_pictures_follow_the_models_metadata_unless_the_flag_says_otherwise(feed, cli):
    model, picture = shared("cases/meta_127.tflite"), str(shared("cases/flat.png"))
    np.testing.assert_allclose(feed(model.read_bytes(), picture)[0][0, 0, 0], [-1, -0.6, 1], atol=1e-6)
    np.testing.assert_allclose(
        feed(model.read_bytes(), picture, normalize=["0..1"])[0][0, 0, 0], [0, 0.2, 1], atol=1e-6
    )
    assert "(pixel - 127.5) / 127.5" in " ".join(cli("inspect", model).stdout.split())


def test_a_lone_dynamic_axis_is_a_length(feed):
    assert feed(identity((-1,)))[1] == {"dynamic_dimension"}
