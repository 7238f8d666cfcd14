"""Write pytorch.safetensors, the results that nn's tests expect. It needs PyTorch and safetensors.

Each case has inputs (in/), a state before and after (state/, after/), an output (y), and the
gradients (grad/) of the sum of y times a cotangent. They are computed in float64 from float32 values.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn, rand, randn

results: dict[str, Tensor] = {}


def keep(prefix: str, tensors: dict[str, Tensor]) -> None:
    for name, t in tensors.items():
        results[prefix + name] = (t.float() if t.is_floating_point() else t).detach().clone().contiguous()


def flatten(y: Tensor | tuple) -> Tensor:
    return torch.cat([flatten(part).flatten() for part in y]) if isinstance(y, tuple) else y


def case(name: str, f: Callable, *inputs: Tensor, module: nn.Module | None = None) -> None:
    module = module or (f if isinstance(f, nn.Module) else nn.Module())
    for key, t in module.state_dict().items():
        if t.is_floating_point():
            t.copy_(0.5 + rand(t.shape) if key.endswith("running_var") else 0.5 * randn(t.shape))
    keep(f"{name}/state/", module.double().state_dict())
    keep(f"{name}/in/", {str(i): x for i, x in enumerate(inputs)})
    xs = [x.double().requires_grad_() if x.is_floating_point() else x for x in inputs]
    y = flatten(f(*xs))
    cotangent = randn(y.shape)
    y.backward(cotangent.double())
    keep(f"{name}/", {"y": y, "cotangent": cotangent})
    leaves = {**{f"in{i}": x for i, x in enumerate(xs)}, **dict(module.named_parameters())}
    keep(f"{name}/grad/", {key: t.grad for key, t in leaves.items() if t.grad is not None})
    keep(f"{name}/after/", dict(module.named_buffers()))


def layers() -> None:
    case("linear", nn.Linear(4, 3), randn(2, 5, 4))
    case("linear_vector", nn.Linear(4, 3, bias=False), randn(4))
    case("embedding", nn.Embedding(5, 3), torch.tensor([[0, 4, 4], [2, 0, 4]]))
    case("embedding_padded", nn.Embedding(5, 3, padding_idx=4), torch.tensor([0, 4, 4, 2]))
    case("layer_norm", nn.LayerNorm(5), randn(2, 3, 5))
    case("layer_norm_2d", nn.LayerNorm([3, 5], eps=0.1, bias=False), randn(2, 3, 5))
    case("rms_norm", nn.RMSNorm(5, eps=torch.finfo(torch.float32).eps), 1e-3 * randn(2, 3, 5))
    case("batch_norm", nn.BatchNorm1d(3), randn(5, 3) + 2)
    case("batch_norm_2d", nn.BatchNorm2d(3, momentum=0.3), randn(2, 3, 2, 4))
    case("batch_norm_eval", nn.BatchNorm1d(3).eval(), randn(2, 3, 4))
    case("group_norm", nn.GroupNorm(2, 6), randn(2, 6, 3))
    case("sequential", nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Dropout(0), nn.LayerNorm(4)), randn(2, 3))
    case("lstm", nn.LSTM(3, 2), randn(4, 2, 3))
    case("gru", nn.GRU(3, 2, bias=False), randn(4, 2, 3))
    lstm = nn.LSTM(3, 2, 2, batch_first=True, bidirectional=True)
    case("lstm_deep", lambda x, h, c: lstm(x, (h, c)), randn(3, 4, 3), randn(4, 3, 2), randn(4, 3, 2), module=lstm)
    case("gru_deep", nn.GRU(3, 2, 2, bidirectional=True), randn(4, 3, 3), randn(4, 3, 2))


def images() -> None:
    case("conv1d", nn.Conv1d(2, 3, 3, padding="same", dilation=2), randn(2, 5))
    case("conv2d", nn.Conv2d(4, 2, (2, 3), stride=(1, 2), padding=1, groups=2), randn(2, 4, 2, 3))
    case("conv_transpose1d", nn.ConvTranspose1d(2, 1, 3, stride=2, output_padding=1, bias=False), randn(2, 2, 3))
    case("conv_transpose2d", nn.ConvTranspose2d(2, 4, (3, 2), stride=2, padding=1, groups=2), randn(1, 2, 2, 2))
    pools = [nn.MaxPool1d(2), nn.AvgPool1d(2, 1), nn.AdaptiveMaxPool1d(3), nn.AdaptiveAvgPool1d(2)]
    case("pools1d", nn.Sequential(*pools), randn(1, 2, 12))
    pools = [nn.AvgPool2d(2, 1, 1), nn.AdaptiveMaxPool2d((3, 4)), nn.AdaptiveAvgPool2d((2, 3))]
    case("pools2d", nn.Sequential(*pools), randn(1, 1, 4, 5))
    linear = partial(nn.Upsample, mode="bilinear")
    resizes = [nn.Upsample(scale_factor=2), linear((3, 5)), linear((4, 3), align_corners=True)]
    case("upsample", nn.Sequential(*resizes), randn(1, 1, 2, 2))
    block = [nn.Conv2d(1, 2, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8, 2)]
    case("cnn", nn.Sequential(*block), randn(2, 1, 4, 4))


def activations() -> None:
    x = torch.tensor([-200, -30, -4, -3, -1.5, -0.3, -1e-3, 0, 1e-3, 0.4, 2, 3, 7, 30, 200])
    rectifiers = ["relu", "leaky_relu", "elu", "gelu", "silu", "mish", "softplus"]
    for name in [*rectifiers, "sigmoid", "logsigmoid", "tanh", "hardswish"]:
        case(name, getattr(F, name), x)
    case("gelu_tanh", partial(F.gelu, approximate="tanh"), x)


def losses() -> None:
    logits, labels, holes = 3 * randn(5, 4), torch.tensor([0, 3, 1, 1, 2]), torch.tensor([0, -100, 1, 3, -100])
    weight = torch.tensor([0.5, 1, 2, 4], dtype=torch.float64)
    masked, soft = logits.index_fill(1, torch.tensor(2), -torch.inf), randn(5, 4).softmax(-1)
    entropy = F.cross_entropy
    case("cross_entropy", entropy, logits, labels)
    case("cross_entropy_masked", entropy, masked, holes)
    case("cross_entropy_smooth", partial(entropy, label_smoothing=0.1, ignore_index=1), logits, labels)
    case("cross_entropy_weighted", partial(entropy, label_smoothing=0.2, weight=weight), logits, holes)
    case("cross_entropy_sum", partial(entropy, reduction="sum"), logits, holes)
    case("cross_entropy_each", lambda x, y: entropy(x.mT, y, reduction="none"), randn(2, 5, 4), holes.repeat(2, 1))
    case("cross_entropy_soft", partial(entropy, label_smoothing=0.1, weight=weight), logits, soft)
    case("nll", partial(F.nll_loss, weight=weight), logits.log_softmax(-1), holes)
    a, b = 2 * randn(3, 4), randn(3, 4)
    case("mse", F.mse_loss, a, b)
    case("l1", partial(F.l1_loss, reduction="sum"), a, b)
    case("huber", partial(F.huber_loss, delta=1.5, reduction="none"), a, b)
    case("smooth_l1", partial(F.smooth_l1_loss, beta=0.5), a, b)
    case("bce", F.binary_cross_entropy, rand(3, 4), rand(3, 4))
    extreme = torch.tensor([[-200, 0, 0.5, 200]] * 3)
    case("bce_logits", F.binary_cross_entropy_with_logits, extreme, rand(3, 4))
    case("bce_logits_weighted", partial(F.binary_cross_entropy_with_logits, pos_weight=weight), a, rand(3, 4))
    case("kl_div", partial(F.kl_div, reduction="sum"), logits.log_softmax(-1), soft)


if __name__ == "__main__":
    torch.manual_seed(0)
    layers()
    activations()
    losses()
    images()
    save_file(results, Path(__file__).with_name("pytorch.safetensors"))
