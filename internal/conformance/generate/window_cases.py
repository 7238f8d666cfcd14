"""Cases for convolution, pooling and upsampling."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch.nn.functional as F
from suite import INF, NAN, Array, Literal, from_torch, gradients, refused, values, whole

Settings = dict[str, Any]
GO_NAMES = {"kernel_size": "Size", "ceil_mode": "Ceil", "output_padding": "OutputPadding"}


def config(**settings: Any) -> Literal:
    """A ConvConfig or PoolConfig, from PyTorch's keywords."""
    fields: Settings = {}
    for name, value in settings.items():
        if value == "same":
            fields["Same"] = True
        elif name == "count_include_pad":
            fields["ExcludePadding"] = not value
        else:
            single = isinstance(value, int) and name not in ("groups", "ceil_mode")
            fields[GO_NAMES.get(name, name.title())] = [value] if single else value
    return Literal(json.dumps(fields), settings)


def check(op: str, name: str, *arrays: Array, ulps: float = 0, **settings: Any) -> None:
    def reference(*args: Any) -> Any:
        return getattr(F, name)(*args[:-1], **args[-1])

    gradients(op, reference, *arrays, config(**settings), ulps=ulps, floor=1, second=True)


def convolve(x: Sequence[int], w: Sequence[int], dtype: str = "float32", **settings: Any) -> None:
    dims = len(w) - 2
    check(f"Conv{dims}d", f"conv{dims}d", whole(dtype, x), whole(dtype, w), **settings)


def transpose(x: Sequence[int], w: Sequence[int], dtype: str = "float32", **settings: Any) -> None:
    dims = len(w) - 2
    check(f"ConvTranspose{dims}d", f"conv_transpose{dims}d", whole(dtype, x), whole(dtype, w), **settings)


def convolution() -> None:
    convolve([2, 3, 9], [2, 3, 3])
    convolve([2, 11], [3, 2, 4], stride=3, padding=5)
    convolve([1, 2, 12], [2, 1, 3], stride=2, dilation=3, padding=1, groups=2)
    convolve([1, 1, 9], [2, 1, 4], padding="same")
    convolve([2, 2, 8], [6, 2, 7])
    convolve([0, 2, 5], [3, 2, 2])
    for dtype in ["float32", "float64", "float16", "bfloat16"]:
        convolve([2, 2, 4, 5], [3, 2, 3, 3], dtype, padding=1)
    convolve([2, 4, 6, 5], [6, 2, 3, 2], stride=[2, 1], padding=[1, 0], dilation=[1, 2], groups=2)
    convolve([2, 3, 5, 5], [3, 1, 3, 3], stride=2, padding=1, groups=3)
    convolve([1, 2, 4, 4], [4, 1, 2, 3], padding="same", dilation=2, groups=2)
    convolve([2, 3, 4, 5], [2, 3, 1, 1], stride=2)
    convolve([1, 2, 8, 9], [2, 2, 7, 7], stride=2, padding=3)
    convolve([3, 4, 7], [2, 3, 2, 2], stride=[2, 3])
    transpose([2, 3, 4], [3, 2, 3])
    transpose([2, 4], [2, 3, 2], stride=3, output_padding=2)
    transpose([1, 4, 5], [4, 1, 3], stride=2, dilation=3, padding=4, output_padding=2, groups=2)
    for dtype in ["float32", "bfloat16"]:
        transpose([2, 2, 3, 2], [2, 3, 4, 4], dtype, stride=2, padding=1)
    transpose([1, 4, 3, 4], [4, 3, 3, 2], stride=[3, 1], padding=[2, 1], output_padding=[1, 0], groups=2)
    transpose([2, 2, 2, 3], [2, 1, 3, 3], stride=2, groups=2)

    x, w = whole("float32", [1, 4, 3, 3]), whole("float32", [4, 4, 2, 2])
    wrong: list[Settings] = [{"stride": 0}, {"padding": -1}, {"dilation": [1, 1, 1]}, {"groups": 3}]
    for settings in [*wrong, {"padding": "same", "stride": 2}, {"output_padding": 1}]:
        refused("Conv2d", x, w, config(**settings))
        refused("ConvTranspose2d", x, w, config(**settings))
    refused("Conv2d", x, w, config(dilation=3))
    refused("Conv2d", x, w, config(groups=2))
    refused("ConvTranspose2d", x, w, config(padding=2))
    refused("Conv1d", x, w, config())


def pooling() -> None:
    cases: list[tuple[int, list[int], Settings]] = [
        (1, [2, 2, 7], {"kernel_size": 2}),
        (1, [2, 9], {"kernel_size": 6, "stride": 1, "padding": 2}),
        (1, [1, 2, 9], {"kernel_size": 8, "stride": 1}),
        (1, [1, 2, 5], {"kernel_size": 2, "padding": 1, "ceil_mode": True}),
        (1, [1, 2, 8], {"kernel_size": 2, "stride": 3}),
        (2, [2, 2, 4, 5], {"kernel_size": 2}),
        (2, [1, 2, 6, 7], {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
        (2, [2, 5, 6], {"kernel_size": [2, 5], "stride": [1, 2], "padding": [0, 2]}),
    ]
    for dims, shape, settings in cases:
        x = whole("float32", shape)
        check(f"MaxPool{dims}d", f"max_pool{dims}d", x, **settings)
        check(f"AvgPool{dims}d", f"avg_pool{dims}d", x, ulps=2, **settings)
        if "padding" in settings:
            check(f"AvgPool{dims}d", f"avg_pool{dims}d", x, ulps=2, count_include_pad=False, **settings)
    check("MaxPool2d", "max_pool2d", whole("float32", [1, 2, 7, 8]), kernel_size=3, stride=[1, 2], dilation=2, padding=1)
    check("MaxPool2d", "max_pool2d", whole("bfloat16", [1, 2, 4, 4]), kernel_size=2)
    check("AvgPool2d", "avg_pool2d", whole("float16", [1, 2, 4, 4]), ulps=1, kernel_size=3, stride=1)
    extremes = Array("float32", [[[-INF, -INF, -INF, 1, NAN, 2, INF, INF]]])
    check("MaxPool1d", "max_pool1d", extremes, kernel_size=3, stride=2, padding=1)
    padded = from_torch(lambda x, settings: F.max_pool2d(x, **settings))
    values("MaxPool2d", padded, whole("int32", [1, 1, 3, 3], -9, 0), config(kernel_size=2, padding=1))

    for shape, size in [([2, 2, 7], [3]), ([2, 6], [2]), ([1, 2, 3], [5]), ([2, 2, 3, 4], [1, 1]), ([2, 5, 6], [3, 4])]:
        for kind in ["Max", "Avg"]:
            pool = getattr(F, f"adaptive_{kind.lower()}_pool{len(size)}d")
            op, x = f"Adaptive{kind}Pool{len(size)}d", whole("float32", shape)
            gradients(op, lambda x, *size, pool=pool: pool(x, size), x, *size, ulps=2, floor=1, second=True)

    x = whole("float32", [1, 1, 3, 3])
    wrong: list[Settings] = [{}, {"kernel_size": 4}, {"kernel_size": 0}, {"kernel_size": 3, "padding": 2}]
    for settings in wrong:
        refused("MaxPool2d", x, config(**settings))
    refused("AvgPool2d", x, config(kernel_size=2, dilation=2))
    refused("AvgPool1d", x, config(kernel_size=2))
    refused("AdaptiveAvgPool2d", x, 0, 1)


def upsampling() -> None:
    def resize(x: Any, *size: int, **settings: Any) -> Any:
        return F.interpolate(x, size, **settings)

    sizes = [([2, 2, 3], [7]), ([1, 2, 7], [3]), ([1, 1, 4], [1]), ([1, 2, 2, 3], [4, 6]), ([1, 1, 1, 5], [3, 5])]
    for shape, size in [*sizes, ([1, 1, 2, 3, 2], [3, 2, 4])]:
        x, mode = whole("float32", shape), ["linear", "bilinear", "trilinear"][len(size) - 1]
        gradients("UpsampleNearest", resize, x, *size, floor=1, second=True)
        for op, aligned in [("UpsampleLinear", False), ("UpsampleAligned", True)]:
            # A place is rounded to float32, and neighbours differ by up to 8.
            gradients(op, partial(resize, mode=mode, align_corners=aligned), x, *size, ulps=4, floor=8, second=True)
    # Here float32 picks other places than exact arithmetic would.
    values("UpsampleNearest", from_torch(resize), Array("uint8", np.arange(26).reshape(1, 1, 26)), 22)
    refused("UpsampleNearest", whole("float32", [1, 1, 3, 3]), 6)
    refused("UpsampleLinear", whole("float32", [1, 1, 3]), 0)
    refused("UpsampleAligned", whole("float32", [1, 1, 0]), 2)


def add() -> None:
    convolution()
    pooling()
    upsampling()
