"""Score each review by the weights of its words. Standard input and output are Arrow IPC streams."""

import io
import json
import sys
from pathlib import Path

import polars as pl

weights = json.loads(Path(sys.argv[1]).read_text())
words = pl.col("text").str.to_lowercase().str.extract_all(r"\w+")
score = words.list.eval(pl.element().replace_strict(weights, default=0)).list.sum()
output = io.BytesIO()
pl.read_ipc_stream(sys.stdin.buffer.read()).select(score=score).write_ipc_stream(output)
sys.stdout.buffer.write(output.getvalue())
