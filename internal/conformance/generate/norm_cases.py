"""Cases for norms, distances and counts."""

from functools import partial
from typing import Any

import numpy as np
import torch
from reduction_cases import SPECIAL_ROWS, SUM_ULPS
from suite import FLOATS, INF, NAN, WIDE, Array, from_torch, gradients, refused, uniform, values, whole


def norm(x: Any, p: float, *axes: int, keep: bool = False) -> Any:
    return torch.linalg.vector_norm(x, p, axes or None, keepdim=keep)


def norms() -> None:
    for p in [0.5, 1, 2, 3, INF]:
        gradients("VectorNorm", norm, uniform("float32", [2, 3, 4]), p, 0, -1, ulps=SUM_ULPS, second=p in (2, 3))
        gradients("VectorNorm", norm, Array("float32", [[0, 0, 0], [3, 0, -4]]), p, 1, ulps=SUM_ULPS)
        values("VectorNorm", from_torch(norm), Array("float32", SPECIAL_ROWS), p, 1, ulps=SUM_ULPS)
        values("VectorNorm", from_torch(norm), Array("float32", -2.5), p)
    for dtype in FLOATS:
        gradients("VectorNormKeep", partial(norm, keep=True), uniform(dtype, [3, 5]), 2, 1, ulps=SUM_ULPS)
    values("VectorNorm", np.linalg.norm, Array("int8", [100, -128]), 2, ulps=2)
    values("VectorNorm", np.linalg.norm, Array("float16", [3000, 4000]), 2)
    values("VectorNorm", from_torch(norm), whole("float32", [0, 3]), 2, 0)
    for p in [0, -1, NAN]:
        refused("VectorNorm", whole("float32", [3]), p)


def distances(a: Any, b: Any) -> Any:
    """torch.cdist has no second derivative."""
    return norm(a.unsqueeze(-2) - b.unsqueeze(-3), 2, -1)


def pairs() -> None:
    for d in [3, 8, 12]:
        for left, right in [([30, d], [4, d]), ([2, 1, 2, d], [3, 5, d]), ([2, 5, d], [2, d])]:
            gradients("CDist", torch.cdist, uniform("float32", left), uniform("float32", right), ulps=SUM_ULPS)
        for dtype in FLOATS:
            a, b = uniform(dtype, [5, d]), uniform(dtype, [2, d])
            gradients("CDist", distances, a, b, ulps=SUM_ULPS, second=dtype in WIDE)
        points = whole("float32", [5, d])
        gradients("CDist", torch.cdist, points, Array("float32", points.values[:2]), ulps=SUM_ULPS)
        values("CDist", from_torch(torch.cdist), whole("float32", [3, d]), whole("float32", [0, d]))
        refused("CDist", whole("float32", [2, 5, d]), whole("float32", [3, 2, d]))
    values("CDist", from_torch(torch.cdist), whole("float32", [3, 0]), whole("float32", [2, 0]))
    values("CDist", lambda a, b: np.abs(a * 1.0 - b.T), whole("uint8", [3, 1]), whole("uint8", [2, 1]))
    refused("CDist", whole("float32", [3, 2]), whole("float32", [3, 1]))
    refused("CDist", whole("float32", [3]), whole("float32", [3]))


def counts() -> None:
    def count(labels: Any, length: int) -> Any:
        return np.bincount(labels.ravel(), minlength=length)

    for dtype, shape, length in [("int64", [9], 7), ("uint8", [40, 30], 5), ("int32", [0], 3), ("int16", [], 2)]:
        values("BinCount", count, whole(dtype, shape, 0, length - 1), length)
    values("BinCount", count, whole("int16", [5000], 0, 1000), 1000)
    refused("BinCount", whole("float32", [3]), 5)
    refused("BinCount", whole("int32", [3], 0, 2), -1)


def add() -> None:
    for part in [norms, pairs, counts]:
        part()
