"""Write attention.safetensors, with cases like those of layers.py."""

from functools import partial
from math import pi
from pathlib import Path

import torch
from layers import case, results
from safetensors.torch import save_file
from torch import Tensor, nn, rand, randn
from torch.nn.functional import scaled_dot_product_attention as attend


def qkv(heads: int = 2, kv_heads: int = 2, queries: int = 3, keys: int = 5) -> tuple[Tensor, Tensor, Tensor]:
    return randn(2, heads, queries, 4), randn(2, kv_heads, keys, 4), randn(2, kv_heads, keys, 3)


def attention() -> None:
    mask, bias = rand(2, 1, 3, 5) < 0.7, randn(6, 3, 5)
    mask[1, 0, 1], bias[2, 0], bias[3, 1, :2] = False, -torch.inf, -torch.inf
    grouped = partial(attend, enable_gqa=True)
    case("plain", attend, *qkv())
    case("matrices", partial(attend, scale=3), randn(3, 4), randn(5, 4), randn(5, 2))
    case("shared_batch", attend, randn(2, 2, 3, 4), randn(1, 2, 5, 4), randn(1, 2, 5, 4))
    case("causal", partial(attend, is_causal=True), *qkv())
    case("causal_one_kv_head", partial(grouped, is_causal=True), *qkv(3, 1, 5, 4))
    case("masked", attend, *qkv(), mask)
    case("biased", grouped, *qkv(6), bias)

    def everything(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, mask: Tensor, offset: Tensor) -> Tensor:
        return grouped(q, k, v, bias.masked_fill(~mask.tril(int(offset)), -torch.inf))

    case("everything", everything, *qkv(6), bias, mask, torch.tensor(1))


def multi_head() -> None:
    own, first = nn.MultiheadAttention(6, 2), nn.MultiheadAttention(6, 3, batch_first=True)
    other = nn.MultiheadAttention(6, 2, bias=False, kdim=4, vdim=5)
    future, padding = torch.ones(4, 4).triu(1).bool(), torch.tensor([[False] * 5, [False] * 3 + [True] * 2])
    case("self", lambda x: own(x, x, x)[0], randn(4, 2, 6), module=own)
    own.zero_grad()
    case("self_unbatched", lambda x: own(x, x, x, attn_mask=future)[0], randn(4, 6), module=own.float())
    inputs = randn(2, 3, 6), randn(2, 5, 6), randn(2, 5, 6), padding
    case("cross", lambda q, k, v, pad: first(q, k, v, key_padding_mask=pad)[0], *inputs, module=first)
    case(
        "cross_widths", lambda q, k, v: other(q, k, v)[0], randn(3, 2, 6), randn(5, 2, 4), randn(5, 2, 5), module=other
    )


def rotate(x: Tensor, positions: Tensor, frequencies: Tensor, interleaved: bool = False) -> Tensor:
    """Multiply each pair, as a complex number, by a phase."""
    n = len(frequencies)
    a, b = (slice(0, 2 * n, 2), slice(1, 2 * n, 2)) if interleaved else (slice(0, n), slice(n, 2 * n))
    z = torch.complex(x[..., a], x[..., b]) * torch.exp(1j * positions[..., None] * frequencies)
    y = x.clone()
    y[..., a], y[..., b] = z.real, z.imag
    return y


def llama3(frequency: float, factor: float, low: float, high: float, length: int) -> float:
    wavelength = 2 * pi / frequency
    if wavelength < length / high:
        return frequency
    if wavelength > length / low:
        return frequency / factor
    smooth = (length / wavelength - low) / (high - low)
    return (1 - smooth) * frequency / factor + smooth * frequency


def rotary() -> None:
    frequencies, positions = 100.0 ** (-torch.arange(0, 8, 2).double() / 8), torch.tensor([0, 1, 7])
    scaled = torch.tensor([llama3(f, 8, 1, 4, 64) for f in frequencies.tolist()], dtype=torch.float64)
    case("rotary", partial(rotate, frequencies=frequencies), randn(2, 3, 8), positions)
    each_example = torch.stack([positions, positions + 2])[:, None]
    case("rotary_part", partial(rotate, frequencies=frequencies, interleaved=True), randn(2, 2, 3, 11), each_example)
    case("rotary_llama3", partial(rotate, frequencies=scaled), randn(3, 8), positions)


if __name__ == "__main__":
    torch.manual_seed(0)
    attention()
    multi_head()
    rotary()
    save_file(results, Path(__file__).with_name("attention.safetensors"))
