"""Write smollm2-int8.litertlm and smollm2-int4.litertlm: python -m benchmarks.smollm2 FOLDER"""

import sys
from pathlib import Path

from benchmarks.smollm2.checkpoint import load
from benchmarks.smollm2.packing import write_model

for bits in (8, 4):
    print(write_model(load(bits), Path(sys.argv[1])))
