"""The untimed work for a language model: its cache, its scores for a text, and the start of its reply."""
