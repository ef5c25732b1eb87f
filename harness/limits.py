"""The limits past which a request is refused. docs/commands.md lists them for users."""

# All inputs of one cell, over all its samples. They are written to one file, which is pushed to each device.
MAX_INPUT_BYTES = 2_000_000_000
# In a folder of inputs, with its subfolders.
MAX_FOLDER_FILES = 200_000
# Parsing text costs tens of bytes of memory for each byte read.
MAX_TEXT_BYTES = 64_000_000
# Each string is a Python object on the host.
MAX_STRINGS = 1_000_000
MAX_RANK = 16
# The runtime stores a dimension as int32.
MAX_DIMENSION = 2**31 - 1
# In the weights of a recipe, or in one of its tensors.
MAX_SYNTH_VALUES = 250_000_000
MAX_DOWNLOAD_BYTES = 10_000_000_000
MAX_SUITE_BYTES = 1_000_000
MAX_CELLS = 2_000
MAX_THREADS = 256
MAX_DURATION_S = 1e7
MAX_ROUNDS = 10_000
MAX_RUNS_PER_ROUND = 1_000_000
MAX_STAGES = 32
MAX_STAGE_TIMES = 1_000
# Of a bundle with all those inside it.
MAX_BUNDLE_BYTES = 4_000_000_000
MAX_BUNDLE_FILES = 1_000
MAX_BUNDLE_DEPTH = 4
MAX_TOKENS = 1_000_000
# For one token. No probability that a float32 can hold has a larger negative logarithm.
MAX_TOKEN_LOSS = 104
# Of a prompt or a text to score. It travels in one line of the runner's protocol.
MAX_PROMPT_BYTES = 100_000
