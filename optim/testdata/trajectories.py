"""Write pytorch.json, the results that optim's tests expect. It needs PyTorch.

Each optimizer takes 50 steps on the loss below, and the parameters are kept after every tenth.
"""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.optim import SGD, Adam, AdamW, RMSprop
from torch.optim import lr_scheduler as schedules


def loss(w: Tensor, b: Tensor, batch: int) -> Tensor:
    x = (torch.arange(6.0).reshape(3, 2) + batch).sin()
    return ((x @ w).tanh() + b - 0.5).square().sum()


def train(
    optimizer: Callable, clip: Callable | None = None, schedule: Callable | None = None, batches: int = 1, thaw: int = 0
) -> list[float]:
    w, b = torch.tensor([[0.5, -1.0], [1.5, 0.25]], requires_grad=True), torch.tensor(-0.75)
    opt, history = optimizer([w, b]), []
    scheduler = schedule and schedule(opt)
    for step in range(50):
        b.requires_grad_(step >= thaw)
        opt.zero_grad()
        for i in range(batches):
            (loss(w, b, step * batches + i) / batches).backward()
        if clip:
            clip([w, b])
        opt.step()
        if scheduler:
            scheduler.step()
        if step % 10 == 9:
            history += [*w.flatten().tolist(), b.item()]
    return history


def warm_cosine(opt: SGD) -> schedules.SequentialLR:
    parts = [schedules.LinearLR(opt, 0.1, 1, 9), schedules.CosineAnnealingLR(opt, 40, 0.002)]
    return schedules.SequentialLR(opt, parts, [10])


def line(name: str, values: Iterable[float]) -> str:
    return f'"{name}": {json.dumps([round(v, 8) for v in values])}'


if __name__ == "__main__":
    sgd, adam = partial(SGD, lr=0.02), partial(Adam, lr=0.02)
    results = {
        "sgd": train(sgd),
        "sgd_momentum": train(partial(sgd, momentum=0.9, dampening=0.2, weight_decay=0.1)),
        "sgd_nesterov": train(partial(sgd, momentum=0.8, nesterov=True)),
        "adam": train(adam),
        "adam_options": train(partial(adam, betas=(0.8, 0.9), eps=1e-3, weight_decay=0.1, amsgrad=True)),
        "adam_thawed": train(adam, thaw=20),
        "adamw": train(partial(AdamW, lr=0.02)),
        "adamw_decay": train(partial(AdamW, lr=0.02, weight_decay=0.5)),
        "rmsprop": train(partial(RMSprop, lr=0.01)),
        "rmsprop_options": train(partial(RMSprop, lr=0.01, alpha=0.9, momentum=0.5, centered=True, weight_decay=0.1)),
        "clip_norm": train(sgd, clip=partial(clip_grad_norm_, max_norm=3)),
        "clip_value": train(sgd, clip=partial(clip_grad_value_, clip_value=0.7)),
        "accumulate": train(sgd, batches=3),
        "step_decay": train(sgd, schedule=partial(schedules.StepLR, step_size=7, gamma=0.5)),
        "exponential": train(sgd, schedule=partial(schedules.ExponentialLR, gamma=0.95)),
        "linear": train(sgd, schedule=partial(schedules.LinearLR, start_factor=1, end_factor=0.2, total_iters=30)),
        "warm_cosine": train(sgd, schedule=warm_cosine),
    }
    Path(__file__).with_name("pytorch.json").write_text("{\n" + ",\n".join(line(*r) for r in results.items()) + "\n}\n")
