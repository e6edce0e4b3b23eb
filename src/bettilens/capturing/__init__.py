"""From a PyTorch model to one array per layer.

`inputs` reads the samples as batches. A few rows go through the model first, to learn which layers
run and what feeds each (`tracing`), and which axes hold samples (`probing`) and tokens
(`token_axes`). `planning` turns that into the arrays to keep. `verifying` checks a few rows against
their samples run alone, and `recording` fills the arrays. `snapshot` undoes each pass.
"""

from bettilens.capturing.pipeline import capture

__all__ = ["capture"]
