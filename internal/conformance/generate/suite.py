"""Collects cases: an op of package tensor, its arguments, and what NumPy or PyTorch makes of them."""

import base64
import gzip
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = SIGNED + ["uint8", "uint16", "uint32", "uint64"]
HALVES = ["float16", "bfloat16"]
WIDE = ["float32", "float64"]
FLOATS = HALVES + WIDE
DTYPES = ["bool"] + INTEGERS + FLOATS
INF, NAN = float("inf"), float("nan")
# A floor that only frees the sign of zero, where the reference leaves it open.
EITHER_ZERO = 1e-300

Reference = Callable[..., Any]
rng = np.random.default_rng(0)


class Array:
    """Values rounded to a type. NumPy has no bfloat16, so those are held as float32."""

    def __init__(self, dtype: str, values: Any) -> None:
        self.dtype = dtype
        if dtype in HALVES:
            single = torch.from_numpy(np.array(np.asarray(values).astype(np.float32)))
            self.values = single.to(getattr(torch, dtype)).float().numpy()
        else:
            self.values = np.asarray(values).astype(dtype)

    def tobytes(self) -> bytes:
        if self.dtype == "bfloat16":
            return bytes((self.values.view(np.uint32) >> 16).astype("<u2").tobytes())
        return bytes(self.values.astype(np.dtype(self.dtype).newbyteorder("<")).tobytes())


@dataclass
class Literal:
    """An argument that Go gets as text, and the reference as value."""

    text: str
    value: Any


def scalar(value: float) -> Literal:
    """A tensor.Scalar."""
    return Literal(repr(value), value)


def uniform(dtype: str, shape: Sequence[int], low: float = -2, high: float = 2) -> Array:
    return Array(dtype, rng.uniform(low, high, shape))


def whole(dtype: str, shape: Sequence[int], low: int = -4, high: int = 5) -> Array:
    """Small whole numbers: they have ties, their sums are exact in any order, and they compress."""
    if dtype == "bool":
        low, high = 0, 2
    return Array(dtype, rng.integers(max(low, 0) if dtype.startswith("u") else low, high, shape))


def edges(dtype: str) -> Array:
    """The values of a type that code gets wrong."""
    if dtype == "bool":
        return Array(dtype, [False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        wanted = [0, 1, 2, 3, 7, limits.bits - 1, limits.bits, 100, limits.max - 1, limits.max, -1, -2, -9, limits.min]
        return Array(dtype, np.array([v for v in wanted if v >= limits.min], dtype))
    info = torch.finfo(getattr(torch, dtype))
    sizes = [0, info.tiny * info.eps, info.tiny, 0.1, 0.5, 1, 2.5, 3, info.max, INF]
    return Array(dtype, sizes + [-float(v) for v in sizes] + [NAN])


def from_torch(f: Reference) -> Reference:
    """Makes a PyTorch function take and return NumPy arrays."""
    return lambda *args: f(*[torch.tensor(a) if isinstance(a, np.ndarray) else a for a in args]).numpy()


arrays: dict[tuple[str, tuple[int, ...], bytes], int] = {}
cases: list[dict[str, Any]] = []


def store(items: Sequence[Array]) -> list[int]:
    return [arrays.setdefault((a.dtype, a.values.shape, a.tobytes()), len(arrays)) for a in items]


def start(op: str, args: Sequence[Any], convert: Callable[[Array], Any]) -> tuple[dict[str, Any], list[Any], list[Any]]:
    """Adds a case. Returns it, the reference's arguments, and each input with what it was converted to."""
    inputs: list[Any] = []

    def translate(arg: Any) -> tuple[str, Any]:
        if isinstance(arg, Array):
            inputs.append((arg, convert(arg)))
            return f"${len(inputs) - 1}", inputs[-1][1]
        if isinstance(arg, Literal):
            return arg.text, arg.value
        if isinstance(arg, list):
            parts = [translate(part) for part in arg]
            return " ".join(text for text, _ in parts), [value for _, value in parts]
        return str(arg), arg

    translated = [translate(arg) for arg in args]
    cases.append({"op": op, "args": [text for text, _ in translated], "inputs": store([a for a, _ in inputs])})
    return cases[-1], [value for _, value in translated], inputs


def several(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]


def results(values: Sequence[Any], dtype: str | None, inputs: Sequence[Any]) -> list[Array]:
    """Gives each result dtype; by default a float has the first float input's type, and the rest keep theirs."""
    like = next((a.dtype for a, _ in inputs if a.dtype in FLOATS), "float32")
    plain = [np.asarray(v) for v in values]
    return [Array(dtype or (like if v.dtype.kind == "f" else v.dtype.name), v) for v in plain]


def expectation(want: Sequence[Array], ulps: float, floor: float) -> dict[str, Any]:
    return {"arrays": store(want), "ulps": float(ulps), "floor": floor}


def values(
    op: str, reference: Reference, *args: Any, dtype: str | None = None, ulps: float = 0, floor: float = 0
) -> None:
    """A case whose values come from NumPy, which gets floats as float64.

    The error allowed is ulps of the larger of the value and floor. A floor also frees the sign of zero.
    """
    case, given, inputs = start(op, args, lambda a: a.values.astype(np.float64) if a.dtype in FLOATS else a.values)
    want = results(several(reference(*given)), dtype, inputs)
    case["values"] = expectation(want, min(ulps, 1) if want[0].dtype in HALVES else ulps, floor)


def refused(op: str, *args: Any) -> None:
    start(op, args, lambda a: a)[0]["refused"] = True


def gradients(
    op: str, reference: Reference, *args: Any, ulps: float = 0, floor: float = 0, second: bool = False
) -> None:
    """A case whose values and gradients come from PyTorch in float64.

    The gradients are those of the sum of the float results times random weights, for each float input.
    The second ones are those of the sum of the first times random directions.
    """

    def convert(a: Array) -> torch.Tensor:
        if a.dtype in FLOATS:
            return torch.tensor(a.values, dtype=torch.float64, requires_grad=True)
        return torch.tensor(a.values.astype(np.int64) if a.dtype in INTEGERS else a.values)

    case, given, inputs = start(op, args, convert)
    ys = several(reference(*given))
    want = results([y.detach().numpy() for y in ys], None, inputs)
    half = want[0].dtype in HALVES
    case["values"] = expectation(want, min(ulps, 1) if half else ulps, floor)
    floats = [(a, x) for a, x in inputs if a.dtype in FLOATS]
    xs, dtypes = [x for _, x in floats], [a.dtype for a, _ in floats]
    pairs = [(y, a.dtype) for y, a in zip(ys, want) if a.dtype in FLOATS]
    case["gradients"] = []
    for order in range(1 + second):
        weights = [Array(dtype, rng.choice([-2, -1, -0.5, 0.5, 1, 1.5], tuple(y.shape))) for y, dtype in pairs]
        loss = sum((y * torch.tensor(w.values)).sum() for (y, _), w in zip(pairs, weights))
        # Adding a term for each input gives zeros where there is no dependence.
        grads = torch.autograd.grad(loss + sum(x.flatten()[:0].sum() for x in xs), xs, create_graph=True)
        expected = [Array(dtype, g.detach().numpy()) for g, dtype in zip(grads, dtypes)]
        # A gradient is a sum of terms that may cancel, so its error goes with the largest.
        scale = max(float(np.abs(np.nan_to_num(a.values, posinf=0, neginf=0)).max(initial=1)) for a in expected)
        allowed = (4 if half else max(2 * ulps, 4)) * (1 + order)
        case["gradients"].append({"weights": store(weights), **expectation(expected, allowed, scale)})
        pairs = list(zip(grads, dtypes))


def write(path: str) -> None:
    stored = [{"dtype": d, "shape": shape, "data": base64.b64encode(data).decode()} for d, shape, data in arrays]
    text = json.dumps({"arrays": stored, "cases": cases}, separators=(",", ":"))
    with open(path, "wb") as file:
        file.write(gzip.compress(text.encode(), mtime=0))
    print(f"{len(cases)} cases, from NumPy {np.__version__} and PyTorch {torch.__version__}")
