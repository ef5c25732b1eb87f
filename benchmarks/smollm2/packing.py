"""Put the decoder, the tokenizer and the chat template into one file."""

import json
from pathlib import Path

from benchmarks.smollm2.checkpoint import Checkpoint, published
from benchmarks.smollm2.graphs import CONTEXT_TOKENS, write_decoder
from tests.made_up.language_models import metadata, pack


def write_model(checkpoint: Checkpoint, folder: Path) -> Path:
    template = json.loads(published("tokenizer_config.json").read_bytes())["chat_template"]
    # The published template takes a message's content for a string, and the engine gives it a list of parts.
    template = template.replace("message['content']", "message['content'][0]['text']")
    # It has no start token, because its template opens the first turn.
    settings = metadata(CONTEXT_TOKENS, start=None, stop=checkpoint.config["eos_token_id"], template=template)
    path = folder / f"smollm2-int{checkpoint.bits}.litertlm"
    pack(path, write_decoder(checkpoint), published("tokenizer.json").read_bytes(), settings)
    return path
