#!/usr/bin/env python3
"""Time PyTorch, compiled and captured, on the rows of sweep.json and print one JSON line per result.

As in run.py, every row compiles in its own process, all at once, and is then timed alone.
"""

import argparse
import hashlib
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # the rows already fill the cores

import torch
import torch.nn.functional as F
from run import microseconds_per_step
from shapes import Transformer
from torch import Tensor, nn
from torch_peer import GPT, Step, captured, decoding, mlp


class Row(NamedTuple):
    name: str
    kind: str
    sizes: list[int]
    op: str = ""
    optimizer: str = ""
    dtype: str = "float32"
    axis: int = 0
    kept: Sequence[int] = ()  # the places in sizes that a seed leaves alone


ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "silu": nn.SiLU, "gelu": partial(nn.GELU, "tanh")}
LANES: dict[str, Callable[[Tensor, int], Tensor]] = {
    "sum": torch.sum,
    "max": torch.amax,
    "var": partial(torch.var, correction=0),
    "softmax": torch.softmax,
    "sort": lambda x, axis: x.sort(axis).values,
    "cumsum": torch.cumsum,
}


def redrawn(row: Row, seed: int) -> Row:
    """Scale each size above 4 by 0.8 to 1.25, as bench does. A multiple of 8 stays one."""

    def near(i: int, size: int) -> int:
        percent = 80 + hashlib.sha256(f"{seed}/{row.name}/{i}".encode()).digest()[0] % 46
        unit = 1 if size % 8 else 8
        return -(-size * percent // (100 * unit)) * unit if seed and size > 4 and i not in row.kept else size

    return row._replace(sizes=[near(i, size) for i, size in enumerate(row.sizes)])


def train(row: Row, dtype: torch.dtype) -> Step:
    model, x = mlp(row.sizes[1:], ACTIVATIONS[row.op]), torch.randn(row.sizes[:2], dtype=dtype)
    labels = torch.randint(row.sizes[-1], row.sizes[:1])
    optimizer = {
        "adamw": partial(torch.optim.AdamW, lr=1e-4, fused=True, capturable=x.is_cuda),
        "adam": partial(torch.optim.Adam, lr=1e-4, fused=True, capturable=x.is_cuda),
        "sgd": partial(torch.optim.SGD, lr=1e-2, momentum=0.9, fused=True),
        "rmsprop": partial(torch.optim.RMSprop, lr=1e-4, foreach=True, capturable=x.is_cuda),
    }[row.optimizer](model.parameters())

    @torch.compile
    def loss() -> Tensor:
        with torch.autocast(x.device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False):
            return F.cross_entropy(model(x), labels)

    return lambda: (optimizer.zero_grad(), loss().backward(), optimizer.step())


def infer(row: Row, dtype: torch.dtype) -> Step:
    model = mlp(row.sizes[1:], ACTIVATIONS[row.op]).to(dtype).requires_grad_(False)
    return partial(torch.compile(model), torch.randn(row.sizes[:2], dtype=dtype))


def lanes(row: Row, dtype: torch.dtype) -> Step:
    function = LANES[row.op]
    return partial(torch.compile(lambda x: function(x, row.axis)), torch.randn(row.sizes, dtype=dtype))


def embedding(row: Row, dtype: torch.dtype) -> Step:
    tokens, vocabulary, width = row.sizes
    table, ids = torch.randn(vocabulary, width, dtype=dtype, requires_grad=True), torch.randint(vocabulary, [tokens])
    scale = torch.randn(tokens, width, dtype=dtype)
    loss = torch.compile(lambda: (F.embedding(ids, table).tanh() * scale).sum())
    return lambda: torch.autograd.grad(loss(), table)


def lstm(row: Row, dtype: torch.dtype) -> Step:
    """torch.compile leaves nn.LSTM to cuDNN, so this is only captured."""
    grad = row.op == "grad"
    model = nn.LSTM(*row.sizes[2:], dtype=dtype).requires_grad_(grad)
    x = torch.randn(row.sizes[:3], dtype=dtype, requires_grad=grad)
    return (lambda: torch.autograd.grad(model(x)[0].sum(), [x, *model.parameters()])) if grad else partial(model, x)


def transformer(row: Row) -> Transformer:
    layers, head, batch, length, kv_heads, group, hidden, vocab = row.sizes[:8]
    heads = kv_heads * group
    return Transformer(layers, heads * head, heads, kv_heads, hidden, vocab, length, batch, row.op == "llama")


def decode(row: Row, _: torch.dtype) -> Step:
    c = transformer(row)
    return decoding(c, False, torch.compile, min([c.length - 1, *row.sizes[8:]]))


def prompt(row: Row, dtype: torch.dtype) -> Step:
    c = transformer(row)
    model, positions = GPT(c).to(dtype).requires_grad_(False), torch.arange(min(row.sizes[8], c.length))
    ids = torch.randint(c.vocab, (c.batch, len(positions)))
    return torch.compile(lambda: model(ids, positions).argmax(-1))


def layer_pass(layer: Callable[..., Tensor], inputs: list[Tensor], parameters: Iterable[Tensor] = ()) -> Step:
    """A layer's output and, given the output's gradient, those of its inputs and float32 parameters."""
    dtype, leaves = inputs[0].dtype, [*(x.requires_grad_() for x in inputs), *parameters]

    def forward() -> Tensor:
        with torch.autocast(inputs[0].device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False):
            return layer(*inputs)

    with torch.no_grad():
        cotangent, compiled = torch.randn_like(forward()), torch.compile(forward)
    return lambda: torch.autograd.grad(compiled(), leaves, cotangent)


def attention(row: Row, dtype: torch.dtype) -> Step:
    inputs = [torch.randn(row.sizes, dtype=dtype) for _ in range(3)]
    return layer_pass(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), inputs)


def conv(row: Row, dtype: torch.dtype) -> Step:
    batch, side, channels, size, stride, *rest = row.sizes
    out, groups = (rest[0], 1) if rest else (channels, channels)
    layer = nn.Conv2d(channels, out, size, stride, size // 2, groups=groups, bias=False)
    return layer_pass(layer, [torch.randn(batch, channels, side, side, dtype=dtype)], layer.parameters())


def resnet(row: Row, dtype: torch.dtype) -> Step:
    batch, side, channels = row.sizes
    convolution = partial(nn.Conv2d, channels, channels, 3, padding=1, bias=False)
    branch = nn.Sequential(convolution(), nn.BatchNorm2d(channels), nn.ReLU(), convolution(), nn.BatchNorm2d(channels))
    inputs = [torch.randn(batch, channels, side, side, dtype=dtype)]
    return layer_pass(lambda x: F.relu(branch(x) + x), inputs, branch.parameters())


BUILDERS = {f.__name__: f for f in (train, infer, lanes, embedding, lstm, decode, prompt, attention, conv, resnet)}


def build(row: Row, device: str) -> Step:
    if row.kind in ("upload", "download"):
        source, target = ("cpu", device) if row.kind == "upload" else (device, "cpu")
        if row.op == "into":
            return partial(torch.empty(row.sizes, device=target).copy_, torch.randn(row.sizes, device=source))
        return partial(torch.randn(row.sizes, device=source).to, target, copy=True)
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    with torch.device(device):
        step = BUILDERS[row.kind](row, getattr(torch, row.dtype))
    return captured(step) if device == "cuda" else step


def worker(row: Row, device: str, parent: Connection) -> None:
    os.dup2(2, 1)  # whatever PyTorch prints must not mix with the results
    step, sync = build(row, device), torch.cuda.synchronize if device == "cuda" else (lambda: None)
    for _ in range(3):
        step()
    sync()
    parent.send("ready")
    parent.recv()
    parent.send(microseconds_per_step(step, sync))


def receive(child: Connection, deadline: float) -> object:
    try:
        return child.recv() if child.poll(max(0, deadline - time.time())) else None
    except EOFError:
        return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["sweep"], help="rows, or the groups sweep, models and transfer")
    parser.add_argument("--seed", type=int, default=0, help="draw fresh sizes, the same as bench -seed does")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--deadline", type=float, default=420, help="seconds allowed for compiling")
    args = parser.parse_args()
    listed = json.loads(Path(__file__).with_name("sweep.json").read_text())
    known = {r["name"]: [r] for group in listed.values() for r in group} | listed
    if unknown := set(args.names) - known.keys():
        parser.error(f"unknown rows: {sorted(unknown)}")
    rows = [redrawn(Row(**r), args.seed) for name in args.names for r in known[name]]

    # Forking, before any CUDA call, imports PyTorch once for all the rows.
    context, children = multiprocessing.get_context("fork"), []
    for row in rows:
        ours, theirs = context.Pipe()
        process = context.Process(target=worker, args=(row, args.device, theirs))
        process.start()
        theirs.close()
        children.append((process, ours))
    deadline = time.time() + args.deadline
    ready = [bool(receive(pipe, deadline)) for _, pipe in children]
    for (process, _), is_ready in zip(children, ready):
        if not is_ready:
            process.kill()

    failed = False
    for row, (process, pipe), is_ready in zip(rows, children, ready):
        result = {"workload": row.name, "peer": "torch-graph", "device": args.device, "sizes": row.sizes}
        if is_ready:
            pipe.send("go")
        if is_ready and isinstance(us := receive(pipe, time.time() + args.deadline), float):
            result["us"] = round(us, 2)
        else:
            result["error"], failed = "failed or missed the deadline", True
        process.kill()
        process.join()
        print(json.dumps(result), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
