"""Cases for the ops that work element by element, and for types."""

from typing import Any

import numpy as np
import torch
from suite import (
    DTYPES,
    EITHER_ZERO,
    FLOATS,
    HALVES,
    INF,
    INTEGERS,
    NAN,
    SIGNED,
    WIDE,
    Array,
    Reference,
    edges,
    from_torch,
    gradients,
    refused,
    scalar,
    uniform,
    values,
    whole,
)

FUNCTION_ULPS = 8


def pairs(dtype: str) -> tuple[Array, Array]:
    """Operands that broadcast to every pair of edge values."""
    v = edges(dtype).values
    return Array(dtype, v[:, None]), Array(dtype, v)


def functions() -> None:
    # The op, NumPy's name, and a range in which it is smooth.
    table = [
        ("Exp", "exp", -4, 4), ("Expm1", "expm1", -2, 2), ("Log", "log", 0.2, 9), ("Log1p", "log1p", -0.8, 4),
        ("Log2", "log2", 0.2, 9), ("Log10", "log10", 0.2, 9), ("Sqrt", "sqrt", 0.2, 9), ("Rsqrt", "", 0.2, 9),
        ("Sin", "sin", -7, 7), ("Cos", "cos", -7, 7), ("Tan", "tan", -1.3, 1.3), ("Asin", "arcsin", -0.9, 0.9),
        ("Acos", "arccos", -0.9, 0.9), ("Atan", "arctan", -4, 4), ("Sinh", "sinh", -4, 4), ("Cosh", "cosh", -4, 4),
        ("Tanh", "tanh", -3, 3), ("Asinh", "arcsinh", -4, 4), ("Acosh", "arccosh", 1.1, 9),
        ("Atanh", "arctanh", -0.9, 0.9), ("Erf", "", -3, 3), ("Sigmoid", "", -6, 6), ("Reciprocal", "", 0.3, 4),
    ]  # fmt: skip
    sizes = [
        1e-30,
        1e-9,
        1e-4,
        0.01,
        0.7,
        0.999,
        1.001,
        1.5,
        8,
        10,
        19,
        21,
        80,
        89,
        100,
        700,
        710,
        1e3,
        1e5,
        1e10,
        1e30,
    ]
    for op, name, low, high in table:
        in_torch = getattr(torch, op.lower())
        f = getattr(np, name) if name else from_torch(in_torch)
        ulps = 0 if op in ("Sqrt", "Reciprocal") else FUNCTION_ULPS
        for dtype in FLOATS:
            x = Array(dtype, np.concatenate([edges(dtype).values, sizes, np.negative(sizes)]))
            floor = 0.0
            if op == "Sigmoid":
                # Like PyTorch's own, it may give 0 where exp overflows and the true value is subnormal.
                info = torch.finfo(getattr(torch, dtype if dtype in WIDE else "float32"))
                floor = info.tiny / info.eps
            if op in ("Sin", "Cos", "Tan") and dtype == "float64":
                # From 2**29 on, Go's math package reduces an angle to within an ulp of 1, not of the result.
                huge = np.abs(x.values) >= 2**29
                values(op, f, Array(dtype, x.values[huge]), ulps=ulps, floor=1)
                x = Array(dtype, x.values[~huge])
            values(op, f, x, ulps=ulps, floor=floor)
        for dtype in ["bfloat16", *WIDE]:
            gradients(op, in_torch, uniform(dtype, [33], low, high), ulps=FUNCTION_ULPS, second=dtype in WIDE)
        values(op, lambda x, f=f: f(x.astype(np.float64)), Array("int32", [0, 1, 2, -1, 8]), ulps=ulps)


def exact_unary() -> None:
    table: list[tuple[str, Reference, Reference]] = [
        ("Neg", np.negative, torch.neg), ("Abs", np.abs, torch.abs), ("Sign", np.sign, torch.sign),
        ("Square", np.square, torch.square), ("Floor", np.floor, torch.floor), ("Ceil", np.ceil, torch.ceil),
        ("Round", np.round, torch.round), ("Trunc", np.trunc, torch.trunc),
        ("ReLU", lambda x: np.where(x <= 0, np.zeros_like(x), x), torch.relu),
    ]  # fmt: skip
    for op, f, in_torch in table:
        for dtype in FLOATS + (INTEGERS if op in ("Neg", "Abs", "Sign") else ["int16", "uint64"]):
            values(op, f, edges(dtype))
        x = Array("float32", [-2.5, -1.5, -0.75, 0, 0.5, 1.5, 3])
        gradients(op, in_torch, x, floor=EITHER_ZERO, second=True)
    for op in ["IsNaN", "IsInf", "IsFinite", "SignBit"]:
        for dtype in [*FLOATS, "int32"]:
            values(op, getattr(np, op.lower()), edges(dtype))
    for dtype in ["bool", "uint8", "int64", "float16", "float32"]:
        values("LogicalNot", np.logical_not, edges(dtype))
    for dtype in ["bool", *INTEGERS]:
        values("BitwiseNot", np.invert, edges(dtype))
    refused("Neg", edges("bool"))
    refused("BitwiseNot", edges("float32"))


def arithmetic() -> None:
    table: list[tuple[str, Reference, Reference, float]] = [
        ("Add", np.add, torch.add, 0), ("Sub", np.subtract, torch.sub, 0), ("Mul", np.multiply, torch.mul, 0),
        ("Div", np.divide, torch.div, 0), ("Remainder", np.remainder, torch.remainder, 0),
        ("FloorDiv", np.floor_divide, lambda a, b: torch.div(a, b, rounding_mode="floor"), 2),
        ("Pow", np.power, torch.pow, FUNCTION_ULPS),
        ("Maximum", np.maximum, torch.maximum, 0), ("Minimum", np.minimum, torch.minimum, 0),
    ]  # fmt: skip
    for op, f, in_torch, ulps in table:
        extreme = op in ("Maximum", "Minimum")
        for dtype in FLOATS + (["int32"] if op == "Div" else INTEGERS):
            a, b = pairs(dtype)
            if op == "Pow" and dtype in SIGNED:
                b = Array(dtype, b.values[b.values >= 0])
            values(op, f, a, b, ulps=ulps, floor=EITHER_ZERO * extreme)
        if extreme or op in ("Add", "Mul"):
            values(op, f, *pairs("bool"))
        for dtype in ["float16", *WIDE]:
            a, b = uniform(dtype, [3, 1, 5], 0.5, 3), uniform(dtype, [2, 5], 0.5, 2)
            gradients(op, in_torch, a, b, ulps=ulps, second=dtype in WIDE and op != "FloorDiv")
        for left, right in [([], []), ([], [3]), ([0, 3], [1, 3]), ([2, 1, 3, 1, 2], [2, 1, 2, 1])]:
            gradients(op, in_torch, whole("float32", left, 1), whole("float32", right, 1, 3), ulps=ulps)

        for dtype, number in [("float32", 0.1), ("float64", 0.1), ("bfloat16", 1.001), ("float16", 2.5)]:
            if op in ("Remainder", "FloorDiv") and dtype != "float64":
                number = 2.5
            x = Array(dtype, [0.75, 2.5, 3, 7, 11.5])
            gradients(
                op + "Scalar", lambda x, v, f=in_torch: f(x, torch.tensor(v, dtype=x.dtype)), x, number, ulps=ulps + 1
            )
        values(op + "Scalar", f, edges("int16"), 4, ulps=ulps)
        values(op + "Scalar", f, Array("uint8", [1, 2, 200]), 2.5, ulps=ulps)
        values(op + "Scalar", f, edges("float32"), 0, ulps=ulps, floor=EITHER_ZERO * extreme)
        values(op + "Scalar", f, edges("float32"), 1, ulps=ulps)
    for power in [-2, -1, -0.5, 0.5, 2, 3, 4, 5]:
        gradients("PowScalar", torch.pow, uniform("float32", [9], 0.3, 3), power, ulps=FUNCTION_ULPS, second=True)
    gradients("Pow", torch.pow, Array("float32", [0, 0, 0, 2]), Array("float32", [0, 1, 2, 0]), ulps=FUNCTION_ULPS)
    gradients("Maximum", torch.maximum, Array("float32", [1, 2, 3]), Array("float32", [2, 2, 2]))
    values("FloorDiv", np.floor_divide, Array("float64", [1, -1, 0.3]), Array("float64", [0.1, 0.1, 0.1]))
    for length in [1, 3, 4, 5, 255, 1025, 4099]:
        values("Add", np.add, whole("float32", [length]), whole("float32", [length]))
    refused("Add", whole("float32", [2]), whole("float32", [3]))
    refused("AddScalar", edges("uint8"), 300)


def next_after(dtype: str) -> Reference:
    kind = getattr(torch, dtype)
    return lambda a, b: torch.nextafter(torch.tensor(a).to(kind), torch.tensor(b).to(kind)).double().numpy()


def binary_functions() -> None:
    table: list[tuple[str, Reference, float, float]] = [
        ("Atan2", np.arctan2, FUNCTION_ULPS, 0), ("Hypot", np.hypot, 2, 0),
        ("LogAddExp", np.logaddexp, FUNCTION_ULPS, 1), ("CopySign", np.copysign, 0, 0),
    ]  # fmt: skip
    for op, f, ulps, floor in table:
        for dtype in FLOATS:
            a, b = pairs(dtype)
            if op == "CopySign":  # a NaN's sign is not defined
                b = Array(dtype, b.values[:-1])
            values(op, f, a, b, ulps=ulps, floor=floor)
        for dtype in WIDE:
            a, b = uniform(dtype, [4, 1], 0.5, 3), uniform(dtype, [7], -3, 3)
            gradients(op, getattr(torch, op.lower()), a, b, ulps=ulps, floor=floor, second=True)
    for dtype in FLOATS:
        values("NextAfter", next_after(dtype), *pairs(dtype))


def logic() -> None:
    comparisons = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
    for name in comparisons:
        op, f = name.title().replace("_", ""), getattr(np, name)
        for dtype in DTYPES if name in ("equal", "less", "less_equal") else ["int8", "uint64", "float32"]:
            values(op, f, *pairs(dtype))
        values(op, f, Array("int8", [[-1], [1]]), Array("uint8", [1, 255]))
        values(op, f, edges("uint8"), scalar(-1))
        for dtype, number in [("float32", 0.5), ("float16", NAN), ("int32", 2.5), ("uint8", 300), ("int64", 7)]:
            values(op + "Scalar", f, edges(dtype), number)
    for name in ["and", "or", "xor"]:
        for dtype in ["bool", "int16", "float32"]:
            values("Logical" + name.title(), getattr(np, "logical_" + name), *pairs(dtype))
        for dtype in ["bool", "int8", "uint16", "int32", "uint64"]:
            values("Bitwise" + name.title(), getattr(np, "bitwise_" + name), *pairs(dtype))
    for dtype in INTEGERS:
        values("ShiftLeft", np.left_shift, *pairs(dtype))
        values("ShiftRight", np.right_shift, *pairs(dtype))


def choices() -> None:
    for dtype in ["bool", "int8", "uint64", "bfloat16", "float32"]:
        a, b = pairs(dtype)
        values("Where", np.where, whole("bool", [len(b.values)] * 2), a, b)
    gradients("Where", torch.where, whole("bool", [3, 4]), uniform("float32", [4]), uniform("float32", [3, 1]))
    gradients("Where", torch.where, whole("bool", [5]), uniform("float64", [5]), scalar(0.1))
    x = [-INF, -2, -1, 0.5, 1, 3, INF]
    for dtype in FLOATS:
        gradients("Clip", torch.clamp, Array(dtype, [x, x]), Array(dtype, [[-1.5], [0.25]]), Array(dtype, 2))
        gradients("ClipScalar", torch.clamp, Array(dtype, x), -1, 1)
    values(
        "Clip",
        np.clip,
        Array("float32", [NAN, 1, 1, 5]),
        Array("float32", [0, NAN, 0, 9]),
        Array("float32", [2, 2, NAN, 3]),
    )
    values("Clip", np.clip, edges("int8"), scalar(-2), scalar(7))
    values("ClipScalar", np.clip, edges("uint8"), 2, 100)
    values("ClipScalar", np.clip, edges("float32"), -INF, 1)


def promoted(a: str, b: str) -> str | None:
    """NumPy's rule among integers, where it stays an integer, and PyTorch's for the rest."""
    if a in FLOATS and b in FLOATS:
        return str(torch.promote_types(getattr(torch, a), getattr(torch, b))).removeprefix("torch.")
    if a in FLOATS or b in FLOATS:
        return a if a in FLOATS else b
    joint = np.promote_types(a, b)
    return None if joint.kind == "f" else str(joint.name)


def saturate(x: Any, dtype: str) -> Any:
    """NumPy leaves a float that is out of an integer type's range undefined; Weft saturates."""
    limits = np.iinfo(dtype)
    return np.array([0 if np.isnan(v) else int(min(max(float(v), limits.min), limits.max)) for v in x], dtype)


def types() -> None:
    for i, a in enumerate(DTYPES):
        for j, b in enumerate(DTYPES):
            x, y = Array(a, [1, 0, 100]), Array(b, [1, 1, 100])
            joint = promoted(a, b)
            if joint is None:
                refused("ResultType", x, y)
                continue
            values("ResultType", lambda *_: 0, x, y, dtype=joint)
            if i < j:
                values("Add", np.add, x, y, dtype=joint)
    for a in DTYPES:
        extra = [0.99, -0.99, 127.5, 255.9, 2049, 65519, 65520, 1e-7, 3e9, 1e19, -1e19] if a in FLOATS else []
        x = Array(a, np.concatenate([edges(a).values, extra])) if extra else edges(a)
        for b in DTYPES:
            f: Reference = saturate if a in FLOATS and b in INTEGERS else lambda x, _: x
            values("Cast", f, x, b, dtype=b)
    for a, b in [("int8", "uint8"), ("uint16", "float16"), ("int32", "float32"), ("uint64", "float64")]:
        values("Bitcast", lambda x, d: x.view(d), edges(a), b, dtype=b)
    for a, b in [("float16", "int16"), ("float32", "uint32"), ("float64", "int64")]:
        values("Bitcast", lambda x, d, a=a: x.astype(a).view(d), Array(a, edges(a).values[:-1]), b)
    refused("Bitcast", edges("int8"), "int32")

    # A Scalar widens nothing.
    values("Add", np.add, Array("uint8", [1, 250]), scalar(10))
    values("Mul", np.multiply, Array("int32", [1, 3]), scalar(0.5))
    values("Mul", np.multiply, Array("float64", [1, 3]), scalar(0.1))
    values("Sub", np.subtract, scalar(1.0), Array("float32", [0.25, 3]))
    for dtype in HALVES:
        values("Mul", np.multiply, Array(dtype, [0.001, 0.25]), scalar(100000.0))


def add() -> None:
    for part in [functions, exact_unary, arithmetic, binary_functions, logic, choices, types]:
        part()
