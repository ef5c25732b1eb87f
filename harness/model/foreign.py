"""Say what a file is when it is not a TFLite model, and what to do about it."""

from harness.storage.git_files import LFS_POINTER

_CONVERT = "Convert it to .tflite first"
_KERAS = f"is a Keras model, not a TFLite model. {_CONVERT}, with tf.lite.TFLiteConverter."
_ONNX_IR_VERSIONS = range(1, 32)


def describe_foreign(head: bytes, suffix: str) -> str:
    """Finish the sentence that starts with the file's name, from its first bytes."""
    suffix = suffix.lower()
    if not head:
        return "is empty. Copy or convert it again."
    if head.startswith(LFS_POINTER):
        return "is a Git LFS pointer, not the model itself. Run `git lfs pull` in its repository."
    if head.startswith(b"\x89HDF"):
        return _KERAS
    if head.startswith(b"LITERTLM"):
        return "is a language model, which this command cannot take. Use run or inspect."
    if head.lstrip(b"\0").startswith(b"PK\x03\x04"):
        if suffix == ".keras" or b"keras_version" in head or head[30:43] == b"metadata.json":
            return _KERAS
        if b"data.pkl" in head or suffix in (".pt", ".pth"):
            return f"is a PyTorch model, not a TFLite model. {_CONVERT}, with litert-torch."
        return "is a zip archive, not a TFLite model. Unpack it and pass the .tflite file inside."
    if head.startswith(b"\x1f\x8b"):
        return "is a gzip archive, not a TFLite model. Unpack it and pass the .tflite file inside."
    if head.lstrip().lower().startswith((b"<!doctype", b"<html")):
        return "is a web page, not a TFLite model. Download the raw file instead."
    if suffix == ".pb":
        return f"is a TensorFlow graph, not a TFLite model. {_CONVERT}, with tf.lite.TFLiteConverter."
    # ONNX has no magic number: it is a protobuf whose first field is a small version number.
    if suffix == ".onnx" or (len(head) > 2 and head[0] == 0x08 and head[1] in _ONNX_IR_VERSIONS):
        return f"is an ONNX model, not a TFLite model. {_CONVERT}, with onnx2tf for example."
    if len(head) < 8:
        return "is truncated: it is too short to be a model. Copy or convert it again."
    return "is not a TFLite model: it lacks the TFL3 identifier. Pass a .tflite file."
