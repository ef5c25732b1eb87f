"""Build .tflite models with no TensorFlow. docs/models.md has an example."""

from harness.model.builder import Graph, ModelBuilder, Value
from harness.model.graph import Quantisation

__all__ = ["Graph", "ModelBuilder", "Quantisation", "Value"]
