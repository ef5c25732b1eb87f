"""Rebuild the models in this folder: python models/make_models.py"""

from pathlib import Path

from harness.model.synth.convolutional import tiny_cnn

if __name__ == "__main__":
    Path(__file__).with_name("tiny_cnn.tflite").write_bytes(tiny_cnn())
