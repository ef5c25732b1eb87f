"""A small decoder with random weights, which LiteRT-LM's engine runs. Google's own builder packs it."""

import string
import struct
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from scipy.special import log_softmax, softmax

from harness.model.writer import ModelWriter, Options

PIECES = ["<unk>", "<s>", "</s>", "\u2581", *string.ascii_letters, *string.digits, *".,?!'-:;()", *"\u00e9\u00fc\n&"]
LETTERS = slice(4, 4 + len(string.ascii_letters))
START = 1
PREFILL = 16
TEMPLATE = "Q:{{ messages[0].content[0].text }}{% if add_generation_prompt %}A:{% endif %}"


def _field(number, value):
    """Of a protocol buffer."""

    def varint(whole):
        return bytes([whole & 127 | 128]) + varint(whole >> 7) if whole > 127 else bytes([whole])

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def tokenizer(pieces=PIECES):
    """SentencePiece's file, by default with a token for each letter."""
    kinds = {"<unk>": 2, "<s>": 3, "</s>": 3}
    entries = (
        _field(1, piece.encode()) + b"\x15" + struct.pack("<f", -1) + _field(3, kinds.get(piece, 1)) for piece in pieces
    )
    return b"".join(_field(1, entry) for entry in entries) + _field(2, b"") + _field(3, _field(1, b"identity"))


def _signature(graph, length, context, weights):
    embedding, *layers, head = weights
    width = embedding.shape[1]

    def op(name, inputs, shape, options=None, dtype="float32"):
        return graph.op(name, inputs, graph.tensor(list(shape), dtype), options)

    def whole(*values):
        return graph.constant(np.array(values, np.int32))

    def reshape(tensor, *shape):
        return op("RESHAPE", [tensor, whole(*shape)], shape)

    def dense(tensor, matrix):
        shape = [1, length, len(matrix)]
        return op(
            "FULLY_CONNECTED",
            [tensor, graph.constant(matrix), -1],
            shape,
            Options("FullyConnectedOptions", {2: np.uint8(1)}),
        )

    def matmul(first, second, *shape):
        return op("BATCH_MATMUL", [first, second], shape, Options("BatchMatMulOptions"))

    def one_hot(indices, depth):
        settings = [graph.constant(np.array(value, dtype)) for value, dtype in ((depth, "i4"), (1, "f4"), (0, "f4"))]
        return reshape(
            op("ONE_HOT", [indices, *settings], [length, depth], Options("OneHotOptions", {0: np.int32(-1)})),
            1,
            length,
            depth,
        )

    def number(value):
        return graph.constant(np.full(1, value, np.float32))

    def arithmetic(name, first, second, rows, columns=width):
        return op(name, [first, second], [1, rows, columns], Options(f"{name.capitalize()}Options"))

    def transpose(tensor, *shape):
        return op("TRANSPOSE", [tensor, whole(0, 2, 1)], shape)

    tokens = graph.input("tokens", [1, length], "int32")
    positions = graph.input("input_pos", [length], "int32")
    mask = reshape(graph.input("mask", [1, 1, length, context]), 1, length, context)
    x = dense(one_hot(op("RESHAPE", [tokens, whole(length)], [length], dtype="int32"), len(PIECES)), embedding.T.copy())
    for matrix in layers:
        x = op("TANH", [dense(x, matrix)], [1, length, width])
    places = transpose(one_hot(positions, context), 1, context, length)
    ones = arithmetic("ADD", arithmetic("MUL", x, number(0), length), number(1), length)
    written = matmul(places, ones, 1, context, width)
    caches = []
    for name in ("kv_cache_k_0", "kv_cache_v_0"):
        old = reshape(graph.input(name, [1, context, 1, width]), 1, context, width)
        kept = arithmetic("SUB", old, arithmetic("MUL", old, written, context), context)
        caches.append(arithmetic("ADD", kept, matmul(places, x, 1, context, width), context))
        graph.output(name, reshape(caches[-1], 1, context, 1, width))
    scores = matmul(x, transpose(caches[0], 1, width, context), 1, length, context)
    scores = arithmetic("ADD", arithmetic("MUL", scores, number(1 / width), length, context), mask, length, context)
    attention = op("SOFTMAX", [scores], [1, length, context], Options("SoftmaxOptions", {0: np.float32(1)}))
    x = arithmetic("ADD", x, matmul(attention, caches[1], 1, length, width), length)
    if length == 1:
        graph.output("logits", dense(x, head))


def _weights(width=32, layers=1, seed=0, noise=0, stops_at_once=False):
    """The embedding, the layers, and the matrix that gives the logits. `noise` makes another version of them."""
    random = np.random.default_rng(seed)
    embedding = random.normal(size=(len(PIECES), width))
    matrices = [random.normal(0, width**-0.5, (width, width)) for _ in range(layers)]
    head = np.roll(embedding, 1, axis=0) * 4 / width**0.5
    # With zeros for the special tokens, they are never the likeliest. With zeros for all, the first token is.
    head[:3] = 0
    head *= (1 + noise * random.normal(size=head.shape)) * (not stops_at_once)
    return [weight.astype(np.float32) for weight in (embedding, *matrices, head)]


def decoder(context=128, signatures=(), **shape):
    """`signatures` are the names of further ones, of one node each."""
    model, weights = ModelWriter(), _weights(**shape)
    for key, length in (("decode", 1), (f"prefill_{PREFILL}", PREFILL)):
        _signature(model.graph(key), length, context, weights)
    for graph in map(model.graph, signatures):
        graph.output("y", graph.op("ABS", [graph.input("x", [1, 4])], graph.tensor([1, 4])))
    return model.to_bytes()


def _logits(ids, weights):
    """For the token that follows those, by NumPy."""
    embedding, *layers, head = (weight.astype(np.float64) for weight in weights)
    x = embedding[ids]
    for matrix in layers:
        x = np.tanh(x @ matrix.T)
    return head @ (x[-1] + softmax(x @ x[-1] / x.shape[1]) @ x)


def _ids(text):
    return [PIECES.index(letter) for letter in f" {text}".replace(" ", "\u2581")]


def true_perplexity(text, **shape):
    ids, weights = [START, *_ids(text)], _weights(**shape)
    return np.exp(-np.mean([log_softmax(_logits(ids[:at], weights))[ids[at]] for at in range(1, len(ids))]))


def own_text(letters, **shape):
    """One that the model finds likely, as a trained one finds English."""
    random, weights, text = np.random.default_rng(1), _weights(**shape), ""
    while len(text) < letters:
        chances = softmax(_logits([START, *_ids(text)], weights)[LETTERS])
        text += random.choice(PIECES[LETTERS], p=chances)
    return text


def metadata(context, start=START, stop=2, template=None):
    def token(number):
        return _field(1, _field(1, number))

    fields = [_field(1, token(start)) if start else b"", _field(2, token(stop)), _field(6, _field(1, b""))]
    fields += [_field(5, context) if context else b"", _field(7, template.encode()) if template else b""]
    return b"".join(fields)


def pack(path, model, tokenizer_file, settings, backends=None):
    """The tokenizer is SentencePiece's, or Hugging Face's JSON."""
    from litert_lm_builder import litertlm_builder

    path.parent.mkdir(parents=True, exist_ok=True)
    builder = litertlm_builder.LitertLmFileBuilder()
    with tempfile.TemporaryDirectory() as folder, path.open("wb") as stream:

        def stored(name, content):
            Path(folder, name).write_bytes(content)
            return str(Path(folder, name))

        builder.add_llm_metadata(stored("metadata", settings))
        if tokenizer_file.startswith(b"{"):
            builder.add_hf_tokenizer(stored("tokenizer.json", tokenizer_file))
        else:
            builder.add_sentencepiece_tokenizer(stored("tokenizer", tokenizer_file))
        builder.add_tflite_model(stored("model", model), litertlm_builder.TfLiteModelType.PREFILL_DECODE, backends)
        builder.build(stream)
    return path


def write_litertlm(path, declared=None, template=None, backends=None, pieces=PIECES, **shape):
    """`declared` is the context that its metadata names."""
    stop = 0 if shape.get("stops_at_once") else 2
    return pack(path, decoder(**shape), tokenizer(pieces), metadata(declared, stop=stop, template=template), backends)


def write_task(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("TF_LITE_PREFILL_DECODE", decoder())
        archive.writestr("TOKENIZER_MODEL", tokenizer())
        archive.writestr("METADATA", metadata(128))
    return path
