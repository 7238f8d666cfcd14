"""Cases for attention."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from suite import FLOATS, HALVES, INF, Array, Literal, gradients, refused, scalar, uniform, whole


def reference(q: Any, k: Any, v: Any, options: str, scale: float, *operands: Any) -> Any:
    """Unlike PyTorch's own, this has second derivatives, and takes a factor for the weights."""
    given = dict(zip([name for name in options.split() if name != "Causal"], operands))
    if q.dim() > 2:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5) + given.get("Bias", 0)
    visible = torch.ones_like(scores, dtype=torch.bool) & given.get("Mask", True)
    if "Causal" in options:
        visible = visible.tril(int(given.get("Offset", 0)))
    sees = visible.any(-1, keepdim=True)
    weights = scores.masked_fill(~visible & sees, -INF).softmax(-1) * sees
    return (weights * given.get("Keep", 1)) @ v


def attend(
    dtype: str, q: Sequence[int], k: Sequence[int], v: Sequence[int], scale: float = 0, **options: Array | Literal | None
) -> None:
    arrays = [uniform(dtype, shape, -1, 1) for shape in (q, k, v)]
    operands = [operand for operand in options.values() if operand is not None]
    wide = dtype not in HALVES
    gradients("Attention", reference, *arrays, " ".join(options), scale, *operands, ulps=8, floor=1, second=wide)


def add() -> None:
    for dtype in FLOATS:
        attend(dtype, [2, 2, 19, 8], [2, 2, 19, 8], [2, 2, 19, 8], Causal=None)
        bias, keep = uniform(dtype, [4, 1, 9]), whole(dtype, [6, 9], 0, 2)
        mask = Array("bool", np.arange(54).reshape(6, 9) % 4 > 0)
        shapes = [1, 4, 6, 16], [1, 1, 9, 16], [1, 1, 9, 8]
        attend(dtype, *shapes, 0.3, Causal=None, Offset=Array("int32", 2), Mask=mask, Bias=bias, Keep=keep)
    attend("float32", [3, 5], [4, 5], [4, 2], -1.5)
    attend("float32", [2, 1, 4, 3, 2], [1, 2, 2, 5, 2], [1, 2, 2, 5, 3])
    attend("float32", [2, 5, 3], [2, 4, 3], [2, 4, 3], Causal=None, Offset=scalar(-2))
    attend("float32", [2, 1, 3], [1, 7, 3], [1, 7, 3], Causal=None, Offset=Array("int64", [4]))
    attend("float32", [2, 3], [4, 3], [4, 3], Mask=Array("bool", [[False], [True]]))

    x = whole("float32", [2, 3, 4])
    refused("Attention", x, x, whole("float32", [2, 2, 4]), "", 0)
    refused("Attention", x, x, whole("float16", [2, 3, 4]), "", 0)
    refused("Attention", whole("float32", [3, 3, 4]), x, x, "", 0)
    refused("Attention", x, x, x, "Offset", 0, scalar(1))
    refused("Attention", x, x, x, "Keep", 0, x)
