"""Fine-tuning and distillation, in PyTorch: `python -m frnet.train`. See docs/guides/training.md.

Only that command is public. `demo` trains the built-in demo models with the same batches,
and needs no compiled module.
"""

import time

from frnet._extras import require

# `--minutes` counts from here, since importing PyTorch takes seconds.
STARTED = time.monotonic()

require("train", "torch", "onnx")
