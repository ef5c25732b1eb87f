"""SmolLM2-135M-Instruct (Hugging Face, Apache-2.0) as a .litertlm file, made without TensorFlow or PyTorch."""
