"""A small decoder with random weights, which LiteRT-LM's engine runs. Google's own builder packs it."""

import string
import struct
import zipfile

import numpy as np

from harness.model.writer import ModelWriter, Options

PIECES = ["<unk>", "<s>", "</s>", "\u2581", *string.ascii_letters, *string.digits, *".,?!'-:;()", *"\u00e9\u00fc\n&"]
PREFILL = 16


def _field(number, value):
    """Of a protocol buffer."""

    def varint(whole):
        return bytes([whole & 127 | 128]) + varint(whole >> 7) if whole > 127 else bytes([whole])

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def tokenizer():
    """SentencePiece's file, with a token for each letter."""
    kinds = {"<unk>": 2, "<s>": 3, "</s>": 3}
    pieces = (
        _field(1, piece.encode()) + b"\x15" + struct.pack("<f", -1) + _field(3, kinds.get(piece, 1)) for piece in PIECES
    )
    return b"".join(_field(1, piece) for piece in pieces) + _field(2, b"") + _field(3, _field(1, b"identity"))


def _signature(graph, length, context, weights):
    embedding, *layers = weights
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
        graph.output("logits", dense(x, np.roll(embedding, 1, axis=0) * np.float32(4 / width**0.5)))


def decoder(context=128, width=32, layers=1, seed=0):
    random = np.random.default_rng(seed)
    weights = [random.normal(size=(len(PIECES), width))] + [
        random.normal(0, width**-0.5, (width, width)) for _ in range(layers)
    ]
    model = ModelWriter()
    for key, length in (("decode", 1), (f"prefill_{PREFILL}", PREFILL)):
        _signature(model.graph(key), length, context, [weight.astype(np.float32) for weight in weights])
    return model.to_bytes()


def metadata(context):
    start, stop = (_field(1, _field(1, bytes([token]))) for token in (1, 2))
    return _field(1, start) + _field(2, stop) + (_field(5, context) if context else b"") + _field(6, _field(1, b""))


def write_litertlm(path, declared=None, **shape):
    """`declared` is the context that its metadata names."""
    from litert_lm_builder import litertlm_builder

    path.parent.mkdir(parents=True, exist_ok=True)
    parts = {"model": decoder(**shape), "tokenizer": tokenizer(), "metadata": metadata(declared)}
    files = {name: path.with_name(f"part-{name}") for name in parts}
    for name, content in parts.items():
        files[name].write_bytes(content)
    builder = litertlm_builder.LitertLmFileBuilder()
    builder.add_llm_metadata(str(files["metadata"]))
    builder.add_sentencepiece_tokenizer(str(files["tokenizer"]))
    builder.add_tflite_model(str(files["model"]), litertlm_builder.TfLiteModelType.PREFILL_DECODE)
    with path.open("wb") as stream:
        builder.build(stream)
    for file in files.values():
        file.unlink()
    return path


def write_task(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("TF_LITE_PREFILL_DECODE", decoder())
        archive.writestr("TOKENIZER_MODEL", tokenizer())
        archive.writestr("METADATA", metadata(128))
    return path
