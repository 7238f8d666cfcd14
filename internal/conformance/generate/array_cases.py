"""Cases for making, rearranging and indexing arrays."""

from typing import Any

import numpy as np
import torch
from suite import (
    DTYPES,
    EITHER_ZERO,
    INF,
    NAN,
    Array,
    Literal,
    Reference,
    edges,
    gradients,
    refused,
    rng,
    scalar,
    values,
    whole,
)

END = Literal("End", None)
BEFORE_START = Literal("-End", None)


def counting(*shape: int) -> Array:
    """Distinct values, so that a wrong position shows."""
    return Array("float32", np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape))


def indices(length: int, *shape: int, dtype: str = "int64") -> Array:
    return whole(dtype, shape, -length, length)


def creation() -> None:
    for shape in [[], [3], [2, 0], [2, 3, 2]]:
        values("Zeros", lambda *shape: np.zeros(shape), *shape)
        values("Ones", lambda *shape: np.ones(shape), *shape)
    for dtype, v in [("bool", 1), ("int8", -128), ("uint64", 2**63), ("bfloat16", 0.1), ("float64", -0.0)]:
        values("Full", lambda d, v, *shape: np.full(shape, v), dtype, v, 2, 3, dtype=dtype)
        values("FullLike", np.full_like, edges(dtype), v)
        values("ZerosLike", np.zeros_like, edges(dtype))
        values("OnesLike", np.ones_like, edges(dtype))
    refused("Full", "uint8", -1, 2)
    refused("Zeros", -1)
    for n in [0, 1, 7]:
        values("Arange", np.arange, n)
        values("Eye", np.eye, n)
        values("Linspace", lambda d, *args: np.linspace(*args), "float32", -1, 2.3, n, ulps=1)
    values("Linspace", lambda d, *args: np.linspace(*args), "float64", 5, 0.1, 12, dtype="float64", ulps=2, floor=5)
    for dtype, *steps in [("int8", -100, 101, 50), ("uint16", 9, 0, -2), ("float32", 0.1, 1, 0.2), ("int64", 3, 1, 1)]:
        values("ArangeStep", lambda d, *args: np.arange(*args), dtype, *steps, dtype=str(dtype), ulps=1)
    for k in [-5, -1, 0, 2]:
        values("EyeOffset", np.eye, 3, 4, k)
        gradients("Tril", torch.tril, counting(2, 3, 4), k)
        gradients("Triu", torch.triu, counting(4, 3), k)
        gradients("Diagonal", lambda x, k: x.diagonal(k, -2, -1), counting(2, 3, 4), k)
    values("Tril", np.tril, Array("float32", [[1, NAN], [INF, 2]]), 0)
    for indexing in ["ij", "xy"]:
        vectors = [counting(2), counting(3), counting(4)]
        gradients("Meshgrid", lambda how, *xs: torch.meshgrid(*xs, indexing=how), indexing, *vectors)


def sliced(x: Any, axis: int, start: int | None, stop: int | None, step: int = 1) -> Any:
    positions = list(range(x.shape[axis]))[start:stop:step]
    return x.index_select(axis, torch.tensor(positions, dtype=torch.int64))


def padded(x: Any, axis: int, before: int, after: int, value: float) -> Any:
    return torch.nn.functional.pad(x.movedim(axis, -1), (before, after), value=value).movedim(-1, axis)


def updated(x: Any, axis: int, start: Any, part: Any) -> Any:
    y = x.clone()
    y.narrow(axis, int(start), part.shape[axis]).copy_(part)
    return y


def views() -> None:
    x, single, empty = counting(2, 3, 4), counting(), counting(2, 0, 3)
    table: list[tuple[str, Reference, list[list[Any]]]] = [
        ("Reshape", lambda x, *shape: x.reshape(shape), [[x, 4, -1], [x, 3, 1, 2, 2, 2], [single, 1], [empty, 0, 5]]),
        ("Flatten", torch.flatten, [[x], [single], [empty]]),
        ("T", lambda x: x.mT if x.ndim > 1 else x, [[x], [counting(3)], [counting(33, 65)], [empty]]),
        ("Permute", lambda x, *axes: x.permute(axes), [[x, 2, 0, 1], [x, -1, 1, 0], [counting(2, 1, 3, 2, 2), 3, 0, 4, 1, 2]]),
        ("SwapAxes", torch.swapaxes, [[x, 0, -1], [x, 1, 1]]),
        ("MoveAxis", torch.movedim, [[x, 0, -1], [x, 2, 0]]),
        ("ExpandDims", torch.unsqueeze, [[x, 0], [x, -1], [single, 0]]),
        ("Squeeze", lambda x, *axes: x.squeeze(*axes), [[counting(1, 3, 1)], [counting(1, 3, 1), -1], [counting(1)]]),
        ("BroadcastTo", lambda x, *shape: x.expand(shape), [[counting(3, 1), 2, 3, 4], [single, 2], [counting(1), 0]]),
        ("Broadcast", torch.broadcast_tensors, [[counting(3, 1), counting(4), single]]),
        ("Slice", sliced, [[x, 2, 1, 3], [x, -1, -3, END], [x, 1, -9, 9], [x, 1, 2, 1], [counting(1027), 0, 1, -1]]),
        ("SliceStep", sliced, [
            [x, 2, 0, END, 2], [x, 2, END, BEFORE_START, -1], [x, 1, -1, 0, -2], [counting(11), 0, 9, -20, -3],
            [x, 2, 1, END, 9], [x, 2, 0, 3, -1],
        ]),
        ("Index", torch.select, [[x, 1, 2], [x, -1, -4], [counting(3), 0, 1]]),
        ("Flip", lambda x, *axes: x.flip(axes or tuple(range(x.ndim))), [[x], [x, -1, 0], [empty, 1]]),
        ("Roll", lambda x, axis, shift: x.roll(shift, axis), [[x, 2, 1], [x, 1, -4], [x, -1, 8], [empty, 1, 2]]),
        ("Pad", padded, [[x, 1, 1, 2, 0], [x, -1, 0, 3, 2.5], [x, 0, 1, 0, -0.0], [empty, 1, 1, 1, 7]]),
        ("Tile", lambda x, *counts: x.tile(counts), [[x, 2], [counting(2, 3), 2, 1, 2], [x, 0, 1]]),
        ("Repeat", lambda x, axis, count: x.repeat_interleave(count, axis), [[x, 1, 3], [x, -1, 2], [x, 0, 0]]),
        ("Concat", lambda axis, *xs: torch.cat(xs, axis), [
            [1, x, counting(2, 1, 4), counting(2, 0, 4), x], [-1, x, counting(2, 3, 5)], [0, x],
        ]),
        ("Stack", lambda axis, *xs: torch.stack(xs, axis), [[-1, x, whole("float32", [2, 3, 4])], [0, single, single]]),
        ("Unstack", torch.unbind, [[x, 1], [counting(2), -1]]),
        ("Split", lambda x, axis, *lengths: x.split(lengths, axis), [[x, -1, 1, 0, 3]]),
        ("Chunk", lambda x, axis, n: x.chunk(n, axis), [[x, 2, 2], [x, 1, 1]]),
        ("Update", updated, [[x, 2, 1, counting(2, 3, 2)], [x, 1, -1, counting(1, 1, 4)]]),
        ("SliceAt", lambda x, axis, at, n: x.narrow(axis, int(at), n), [
            [x, 2, Array("int32", 1), 3], [x, 0, Array("uint8", [0]), 1],
        ]),
        ("UpdateAt", updated, [[x, 2, Array("int64", 2), counting(2, 3, 2)], [x, 1, Array("int16", 0), counting(1, 2, 1)]]),
    ]  # fmt: skip
    for op, reference, argument_lists in table:
        for args in argument_lists:
            gradients(op, reference, *args)
    for dtype in DTYPES:
        values("Flip", np.flip, edges(dtype), 0)
        values("Concat", lambda axis, *xs: np.concatenate(xs, axis), 0, edges(dtype), whole(dtype, [3]))
    values("Concat", lambda axis, *xs: np.concatenate(xs, axis), 0, edges("int8"), edges("uint8"))
    values("BroadcastShapes", lambda *shapes: np.zeros(np.broadcast_shapes(*shapes)), [3, 1, 2], [], [0, 1])
    refused("Reshape", x, 5, -1)
    refused("Permute", x, 0, 0, 1)
    refused("Index", x, 0, 2)
    refused("Squeeze", x, 0)
    refused("BroadcastTo", x, 3, 4)


def taken(x: Any, axis: int, at: Any) -> Any:
    return x[(slice(None),) * (axis % x.ndim) + (at,)]


def taken_along(x: Any, axis: int, at: Any) -> Any:
    return torch.take_along_dim(x, at % x.shape[axis], axis)


def written(take: Reference, accumulate: bool) -> Reference:
    """Writes updates, one at a time and in order, to the places that take reads."""

    def write(x: Any, axis: int, at: Any, updates: Any) -> Any:
        places = take(torch.arange(x.numel()).reshape(x.shape), axis, at)
        y = x.flatten().clone()
        for place, update in zip(places.flatten(), torch.as_tensor(updates).expand(places.shape).flatten()):
            y[place] = y[place] + update if accumulate else update
        return y.reshape(x.shape)

    return write


def indexing() -> None:
    x = counting(3, 4, 2)
    for axis, at in [(0, indices(3, 5)), (1, indices(4, 2, 3, dtype="int8")), (-1, indices(2)), (1, indices(4, 0))]:
        gradients("Take", taken, x, axis, at)
        updates = whole("float32", taken(x.values, axis, at.values).shape)
        gradients("Put", written(taken, False), x, axis, at, updates)
        gradients("PutAdd", written(taken, True), x, axis, at, updates)
    for axis, at in [(1, indices(4, 3, 6, 2)), (0, indices(3, 2, 1, 2, dtype="uint16")), (-1, indices(2, 3, 4, 1))]:
        gradients("TakeAlong", taken_along, x, axis, at)
        updates = whole("float32", np.take_along_axis(x.values, at.values, axis).shape)
        gradients("Scatter", written(taken_along, False), x, axis, at, updates)
        gradients("ScatterAdd", written(taken_along, True), x, axis, at, updates)
    gradients("Put", written(taken, False), x, 1, indices(4, 2), scalar(9.0))
    gradients("Take", taken, whole("float32", [37, 5]), 0, indices(37, 1025, dtype="int16"))
    gradients("Take", taken, whole("bfloat16", [3, 8]), 0, indices(3, 70, dtype="int8"))
    for dtype in ["bool", "int8", "uint64", "float16", "float64"]:
        at = indices(len(edges(dtype).values), 9)
        values("Take", taken, edges(dtype), 0, at)

        def added(x: Any, _: int, at: Any, updates: Any) -> Any:
            y = x.copy()
            np.add.at(y, at, updates)
            return y

        values("PutAdd", added, whole(dtype, [5]), 0, indices(5, 40), whole(dtype, [40]), floor=EITHER_ZERO)
    for labels in [whole("int64", [2, 3], 0), whole("uint8", [], 0), whole("int32", [0])]:
        values("OneHot", lambda labels, classes: np.eye(classes, dtype=np.int64)[labels], labels, 5)
    refused("Take", x, 0, counting(2))


def shaped_by_data() -> None:
    for x in [
        whole("int8", [3, 4], -1, 2),
        edges("float32"),
        Array("bool", [False, False]),
        whole("bool", [2, 2, 257]),
    ]:
        values("Nonzero", np.nonzero, x)
    x = counting(3, 4)
    for mask in [whole("bool", [3, 4]), Array("bool", [True, False, True]), Array("bool", [False] * 3)]:
        gradients("Select", lambda x, mask: x[mask], x, mask)
    for axis, counts in [(0, [2, 0, 1]), (-1, [1, 3, 0, 2]), (0, [0, 0, 0])]:
        gradients("RepeatEach", lambda x, axis, n: x.repeat_interleave(n, axis), x, axis, Array("int64", counts))
    repeats = Array("float32", rng.permutation([1, 1, 2.5, NAN, NAN, -INF, 0, 2.5]))
    for x in [whole("int16", [5, 7]), whole("uint64", [0]), whole("bool", [5]), repeats]:
        values("Unique", lambda x: np.unique_all(x).values, x)
        values("UniqueAll", np.unique_all, x)


def add() -> None:
    for part in [creation, views, indexing, shaped_by_data]:
        part()
