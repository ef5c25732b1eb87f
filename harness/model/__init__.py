"""Reading and writing .tflite files, with no runtime."""
