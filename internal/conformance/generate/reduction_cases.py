"""Cases for reductions, scans, products, sorting and differentiation."""

from functools import partial
from typing import Any

import numpy as np
import torch
from suite import (
    DTYPES,
    EITHER_ZERO,
    FLOATS,
    INF,
    NAN,
    WIDE,
    Array,
    Reference,
    edges,
    from_torch,
    gradients,
    refused,
    rng,
    uniform,
    values,
    whole,
)

SUM_ULPS = 16
LONG_SHAPES = [([33, 31], 1), ([3, 1025], 1), ([1025, 3], 0), ([2, 257, 5], 1), ([20011], 0)]
SPECIAL_ROWS = [[1, NAN, 7, NAN], [INF, 2, -1, 0.5], [-INF, INF, 0, 1], [-INF] * 4, [3, 3, -2, -2], [0, 2, 0, 3]]


def along(f: Reference, keep: bool) -> Reference:
    return lambda x, *axes: f(x, axis=axes or None, keepdims=keep)


def torch_along(f: Reference, keep: bool) -> Reference:
    return lambda x, *axes: f(x, axes or tuple(range(x.ndim)), keepdim=keep)


def product(x: torch.Tensor, axes: tuple[int, ...], keepdim: bool) -> torch.Tensor:
    for axis in sorted((a % x.ndim for a in axes), reverse=True):
        x = x.prod(axis, keepdim=keepdim)
    return x


def log_sum_exp(x: Any, axis: Any, keepdims: bool) -> Any:
    return torch_along(torch.logsumexp, keepdims)(torch.tensor(x), *(axis or ())).numpy()


def reductions() -> None:
    table: list[tuple[str, Reference, Reference | None, float]] = [
        ("Sum", np.sum, torch.sum, SUM_ULPS), ("Prod", np.prod, product, 2 * SUM_ULPS),
        ("Mean", np.mean, torch.mean, SUM_ULPS), ("Max", np.max, torch.amax, 0), ("Min", np.min, torch.amin, 0),
        ("LogSumExp", log_sum_exp, torch.logsumexp, SUM_ULPS),
        ("All", np.all, None, 0), ("Any", np.any, None, 0), ("CountNonzero", np.count_nonzero, None, 0),
    ]  # fmt: skip
    for op, f, in_torch, ulps in table:
        plain, floor = along(f, False), float(ulps > 0 and op != "Prod")
        for name, axes in [(op, []), (op, [-1]), (op, [2, 0]), (op + "Keep", []), (op + "Keep", [1])]:
            keep = name != op
            if in_torch:
                x = uniform("float32", [2, 3, 4])
                gradients(name, torch_along(in_torch, keep), x, *axes, ulps=ulps, floor=floor, second=axes == [-1])
            else:
                values(name, along(f, keep), whole("int32", [2, 3, 4], 0, 2), *axes)
        if in_torch:
            for dtype in ["float16", "bfloat16", "float64"]:
                gradients(op, torch_along(in_torch, False), uniform(dtype, [3, 5]), 1, ulps=ulps, floor=floor)
            ties = Array("float32", [[3, 3, -2, -2], [0, 2, 0, 3], [0, 1, 2, 3]])
            gradients(
                op, torch_along(in_torch, False), ties, 1, ulps=ulps, floor=floor or EITHER_ZERO, second=op == "Prod"
            )
        values(op, plain, Array("float32", SPECIAL_ROWS), 1, ulps=ulps, floor=floor)
        values(op, plain, Array("float32", 2.5), ulps=ulps)
        values(op, plain, whole("float32", [0, 3]), 1)
        if op in ("Max", "Min"):
            refused(op, whole("float32", [0, 3]), 0)
        elif op != "Mean":
            values(op, plain, whole("float32", [0, 3]), 0, floor=floor)
        if op in ("Sum", "Prod", "Max", "Min"):
            for dtype in DTYPES[:9]:
                values(op, plain, Array(dtype, edges(dtype).values[1:]))
        if op in ("Sum", "Max", "Mean", "CountNonzero"):
            for shape, axis in LONG_SHAPES:
                x = whole("float32", shape, *([-30000, 30000] if op == "Max" and len(shape) > 1 else []))
                values(op, plain, x, axis, ulps=op == "Mean", floor=EITHER_ZERO)
    values("Mean", np.mean, Array("int8", [127, 127, 126]), ulps=1)
    values("Mean", np.mean, Array("float16", [60000, 60000, 50000]), ulps=1)
    values("Mean", lambda _: NAN, whole("float32", [0]))
    values("LogSumExp", along(log_sum_exp, False), Array("float32", [[1000, 1000], [-1000, -1001]]), 1, ulps=2)
    refused("Sum", whole("float32", [2, 3]), 2)
    refused("Sum", whole("float32", [2, 3]), 1, -1)


def spreads() -> None:
    for op, f in [("Variance", torch.var), ("Std", torch.std)]:
        for suffix, dtype, correction, axes in [
            ("", "float32", 0, []), ("", "float32", 1, [-1]), ("", "float64", 1, [0, 2]), ("", "bfloat16", 1, [2]),
            ("Keep", "float32", 0.5, [1]),
        ]:  # fmt: skip

            def reference(x: Any, correction: float, *axes: int, f: Reference = f, keep: bool = suffix != "") -> Any:
                return f(x, axes or None, correction=correction, keepdim=keep)

            x = uniform(dtype, [3, 4, 5])
            gradients(op + suffix, reference, x, correction, *axes, ulps=SUM_ULPS, second=dtype in WIDE)
    values("Variance", lambda x, c, axis: x.var(axis, ddof=c), Array("float32", SPECIAL_ROWS), 1, 1, ulps=SUM_ULPS)
    values("Std", lambda x, c: x.std(ddof=c), whole("int32", [9]), 0, ulps=SUM_ULPS)
    gradients("Std", lambda x, c: x.std(correction=c), Array("float32", [2, 2, 2, 2]), 1)


def rows() -> None:
    for op, f in [("ArgMax", np.argmax), ("ArgMin", np.argmin)]:
        for dtype in ["bool", "int8", "uint64", "bfloat16", "float64"]:
            values(op, f, whole(dtype, [4, 7]), -1)
        values(op, f, Array("float32", SPECIAL_ROWS), 1)
        for shape, axis in LONG_SHAPES[:4]:
            values(op, f, whole("int16", shape, -300, 300), axis)
        refused(op, whole("float32", [0]), 0)
    for op, in_torch in [
        ("CumSum", torch.cumsum), ("CumProd", torch.cumprod), ("Softmax", torch.softmax),
        ("LogSoftmax", torch.log_softmax), ("Diff", lambda x, axis: torch.diff(x, dim=axis)),
    ]:  # fmt: skip
        floor = float(op in ("CumSum", "LogSoftmax"))
        for dtype in FLOATS:
            x = uniform(dtype, [2, 5, 3])
            gradients(
                op, in_torch, x, -1 if dtype == "float32" else 1, ulps=SUM_ULPS, floor=floor, second=dtype in WIDE
            )
        in_numpy = from_torch(in_torch)
        values(op, in_numpy, Array("float32", SPECIAL_ROWS), 1, ulps=SUM_ULPS, floor=floor)
        values(op, in_numpy, whole("float32", [3, 0]), 1)
        if "Softmax" in op:
            for length in [1, 33, 1025]:
                gradients(op, in_torch, whole("float32", [2, length]), 1, ulps=2 * SUM_ULPS, floor=floor)
            gradients(op, in_torch, Array("float32", [1000, 999, -1000]), 0, ulps=SUM_ULPS, floor=floor)
    gradients("CumProd", torch.cumprod, Array("float32", [[2, 0, 3, 4], [0, 2, 0, 3]]), 1, second=True)
    for shape, axis in LONG_SHAPES:
        values("CumSum", np.cumsum, whole("float32", shape, -1, 2), axis, floor=EITHER_ZERO)
    for dtype in ["bool", "int8", "uint32"]:
        values("CumSum", np.cumsum, edges(dtype), 0)
        values("CumProd", np.cumprod, Array(dtype, edges(dtype).values[1:]), 0)
        values("Diff", lambda x, axis: np.diff(x, axis=axis), edges(dtype), 0)


def products() -> None:
    for left, right in [
        ([5], [5]), ([5], [5, 3]), ([4, 5], [5]), ([4, 5], [5, 3]), ([2, 4, 5], [5, 3]), ([4, 5], [2, 5, 3]),
        ([2, 1, 4, 5], [3, 5, 2]), ([5], [2, 5, 3]), ([2, 0], [0, 3]), ([0, 2], [2, 3]), ([1, 1], [1, 1]),
    ]:  # fmt: skip
        gradients("MatMul", torch.matmul, uniform("float32", left), uniform("float32", right), ulps=SUM_ULPS, floor=1)
    for dtype in FLOATS:
        a, b = uniform(dtype, [8, 16]), uniform(dtype, [16, 8])
        gradients("MatMul", torch.matmul, a, b, ulps=SUM_ULPS, floor=4, second=dtype in WIDE)
    for dtype, (m, k, n) in [
        ("float32", (33, 65, 31)), ("float32", (1, 1025, 9)), ("float32", (3, 4099, 2)), ("float32", (129, 7, 65)),
        ("float16", (17, 513, 9)), ("bfloat16", (16, 1024, 8)), ("float64", (9, 130, 17)),
        ("int8", (5, 70, 3)), ("uint16", (5, 9, 3)), ("int32", (17, 33, 9)), ("int64", (5, 9, 3)),
    ]:  # fmt: skip
        values("MatMul", np.matmul, whole(dtype, [m, k]), whole(dtype, [k, n]), floor=EITHER_ZERO)
    values("MatMul", np.matmul, Array("float32", SPECIAL_ROWS), Array("float32", [[1, 0], [1, 2], [1, 1], [2, -1]]))
    refused("MatMul", whole("float32", [2, 3]), whole("float32", [2, 3]))

    def operands(*shapes: list[int]) -> list[Array]:
        return [whole("float32", shape) for shape in shapes]

    a, b = operands([2, 3, 4], [3, 4])
    for axis in [-1, -2]:
        gradients("VecDot", lambda a, axis, b: torch.linalg.vecdot(a, b, dim=axis), a, axis, b, floor=1, second=True)
    for axes in [([1, 2], [0, 1]), ([2], [1]), ([], []), ([-1, 1], [1, 0])]:
        gradients("TensorDot", lambda a, b, *axes: torch.tensordot(a, b, axes), a, b, *axes, floor=1)
    for equation, shapes in [
        ("ij,jk->ik", [[3, 4], [4, 2]]), ("ij,jk", [[3, 4], [4, 2]]), ("ji", [[2, 3]]), ("ii", [[3, 3]]),
        ("ii->i", [[3, 3]]), ("ij->", [[2, 3]]), ("i,j->ij", [[2], [3]]), ("i,i", [[4], [4]]),
        ("bhqd,bhkd->bhqk", [[2, 2, 3, 4], [2, 2, 5, 4]]), ("...ij,...jk->...ik", [[2, 1, 3, 4], [3, 4, 2]]),
        ("ij,jk,kl->li", [[2, 3], [3, 4], [4, 2]]), ("iij,jk->ki", [[2, 2, 3], [3, 4]]), ("ij,ij->j", [[1, 3], [2, 3]]),
        (",i->i", [[], [3]]), ("ab,cd->a", [[2, 3], [2, 2]]), ("ij,jk->ik", [[2, 0], [0, 3]]),
    ]:  # fmt: skip
        gradients("Einsum", torch.einsum, equation, *operands(*shapes), floor=1)
    values("Einsum", np.einsum, "ij,kj->ik", whole("int32", [2, 3]), whole("int32", [4, 3]))
    refused("Einsum", "ij,jk->iz", *operands([2, 3], [3, 2]))


def descending(x: Any, axis: int) -> Any:
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)


def sorting() -> None:
    inputs = [(Array(dtype, rng.permutation(np.tile(edges(dtype).values, 2))), 0) for dtype in DTYPES]
    inputs += [(whole("int16", shape, -50, 50), axis) for shape, axis in [*LONG_SHAPES[:3], ([4099], 0), ([2, 0], 1)]]
    for i, (x, axis) in enumerate(inputs):
        values("ArgSort", lambda x, axis: np.argsort(x, axis, stable=True), x, axis)
        if i % 4 == 3:
            values("ArgSortDescending", descending, x, axis)
            values("Sort", lambda x, axis: np.sort(x, axis, stable=True), x, axis)
            values("SortDescending", lambda x, axis: np.take_along_axis(x, descending(x, axis), axis), x, axis)
    x = uniform("float32", [3, 6])
    gradients("Sort", lambda x, axis: x.sort(axis)[0], x, 0)
    gradients("SortDescending", lambda x, axis: x.sort(axis, descending=True)[0], x, 1)
    for axis, k in [(1, 3), (0, 1), (-1, 6), (1, 0)]:
        gradients("TopK", lambda x, axis, k: x.topk(k, axis), x, axis, k)
    refused("TopK", x, 1, 7)
    for op, side in [("SearchSorted", "left"), ("SearchSortedRight", "right")]:
        for dtype in ["int8", "uint64", "float32"]:
            x = edges(dtype)
            ordered = Array(dtype, np.sort(np.tile(x.values, 2)))
            values(op, partial(np.searchsorted, side=side), ordered, x)
        values(op, partial(np.searchsorted, side=side), whole("int32", [0]), whole("int32", [2, 2]))
        in_rows = from_torch(partial(torch.searchsorted, side=side))
        values(op, in_rows, Array("int32", np.sort(whole("int32", [3, 8]).values)), whole("int32", [3, 5]))
    values("IsIn", np.isin, whole("int32", [3, 5]), whole("int64", [2, 2]))
    values("IsIn", np.isin, edges("float32"), Array("float32", [NAN, 0, INF, 3]))
    values("IsIn", np.isin, whole("int32", [3]), whole("int32", [0]))


def differentiation() -> None:
    """These ops take a result or a function, so ops.go wraps each around the same function as here."""

    def mix(x: torch.Tensor) -> torch.Tensor:
        return x.tanh().cumsum(-1) * x

    x, v = uniform("float64", [2, 4]), uniform("float64", [2, 4])
    autograd = torch.autograd.functional
    table: list[tuple[str, Reference, list[Array]]] = [
        ("Grad", lambda x: autograd.jacobian(lambda x: mix(x).sum(), x, create_graph=True), [x]),
        ("VJP", lambda x, v: autograd.vjp(mix, x, v, create_graph=True)[1], [x, v]),
        ("JVP", lambda x, v: autograd.jvp(mix, x, v, create_graph=True)[1], [x, v]),
        ("Recompute", mix, [x]),
        ("WithGrad", lambda x: x.round().detach() + (x.sin() - x.sin().detach()), [x]),
        ("Detach", torch.detach, [x]),
    ]
    for op, reference, args in table:
        gradients(op, reference, *args, ulps=SUM_ULPS, floor=1, second=True)


def add() -> None:
    for part in [reductions, spreads, rows, products, sorting, differentiation]:
        part()
