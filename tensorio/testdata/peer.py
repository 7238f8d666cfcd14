"""Python's side of the file tests.

peer.py write DIR   makes the fixtures in testdata/python; it needs numpy, safetensors and torch.
peer.py check DIR   reads what the Go test wrote to DIR; it uses torch too if that is installed.
peer.py dump FILE   prints what numpy.load gives, as JSON.
"""

import importlib.util
import json
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]
METADATA = {"note": "naïve <&> \"quoted\""}
BFLOAT16 = [1.0, -2.5, 3.140625, float("inf")]


def samples() -> dict[str, Any]:
    """The same arrays as samples in the Go tests."""
    arrays = {name: (np.arange(24).reshape(2, 3, 4) * 5 % 121).astype(name) for name in TYPES}
    arrays["extremes"] = np.array([-(2**63), 2**63 - 1], np.int64)
    arrays["special"] = np.array([-0.0, np.inf, -np.inf, 1e-45], np.float32)
    arrays["scalar"] = np.array(-7, np.int16)
    arrays["empty"] = np.zeros((0, 3), np.float32)
    arrays["层/é"] = np.array([1.5], np.float64)
    return arrays


def write(folder: Path) -> None:
    import safetensors.torch
    import torch

    folder.mkdir(exist_ok=True)
    arrays = samples()
    safetensors.numpy.save_file(arrays, folder / "samples.safetensors", METADATA)
    transposed = torch.arange(6.0).reshape(2, 3).T.contiguous()
    tensors = {"bfloat16": torch.tensor(BFLOAT16, dtype=torch.bfloat16), "transposed": transposed}
    safetensors.torch.save_file(tensors, folder / "torch.safetensors")
    safetensors.torch.save_file({"w": torch.zeros(2, dtype=torch.float8_e4m3fn)}, folder / "float8.safetensors")

    weight_map = {name: f"model-{i % 2 + 1:05}-of-00002.safetensors" for i, name in enumerate(arrays)}
    for shard in set(weight_map.values()):
        part = {name: array for name, array in arrays.items() if weight_map[name] == shard}
        safetensors.numpy.save_file(part, folder / shard, METADATA)
    index = {"metadata": {"total_size": sum(a.nbytes for a in arrays.values())}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2) + "\n")

    np.savez(folder / "samples.npz", **arrays)
    swapped = {name: a.astype(a.dtype.newbyteorder(">"), order="F") for name, a in arrays.items()}
    np.savez_compressed(folder / "fortran-big-endian.npz", **swapped)
    for version in (1, 2, 3):
        with open(folder / f"version{version}.npy", "wb") as file:
            np.lib.format.write_array(file, arrays["float32"], (version, 0))

    np.save(folder / "object.npy", np.array([[1], None], object))
    np.savez(folder / "object.npz", fine=np.zeros(1), ragged=np.array([[1], None], object))
    np.save(folder / "records.npy", np.zeros(1, [("a", "<i4"), ("b", "<f4", (2,))]))
    np.save(folder / "complex.npy", np.zeros(1, np.complex64))
    torch.save({"w": torch.zeros(1)}, folder / "zip.pt")
    torch.save({"w": torch.zeros(1)}, folder / "legacy.pt", _use_new_zipfile_serialization=False)
    (folder / "plain.pkl").write_bytes(pickle.dumps({"w": [1.0]}))


def assert_samples(found: dict[str, Any]) -> None:
    expected = samples()
    assert sorted(found) == sorted(expected), sorted(found)
    for name, want in expected.items():
        got = found[name]
        assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes()), (name, got)


def check(folder: Path) -> None:
    assert_samples(safetensors.numpy.load_file(folder / "samples.safetensors"))
    with safetensors.safe_open(folder / "samples.safetensors", "numpy") as file:
        assert file.metadata() == METADATA, file.metadata()
    for archive in ("samples.npz", "compressed.npz"):
        assert_samples(dict(np.load(folder / archive)))
    assert_samples({name: np.load(folder / f"{i}.npy") for i, name in enumerate(sorted(samples()))})

    index = json.loads((folder / "model.safetensors.index.json").read_text("utf-8"))
    shards = {shard: safetensors.numpy.load_file(folder / shard) for shard in index["weight_map"].values()}
    assert len(shards) > 1
    assert_samples({name: shards[shard][name] for name, shard in index["weight_map"].items()})
    assert index["metadata"]["total_size"] == sum(a.nbytes for a in samples().values())

    checkpoint = safetensors.numpy.load_file(folder / "checkpoint.safetensors")
    assert_samples({name.removeprefix("model."): a for name, a in checkpoint.items() if name != "rand"})

    [(_, raw)] = safetensors.deserialize((folder / "bfloat16.safetensors").read_bytes())
    widened = (np.frombuffer(raw["data"], "<u2").astype("<u4") << 16).view("<f4")
    assert (raw["dtype"], widened.tolist()) == ("BF16", BFLOAT16), raw
    print("numpy", np.__version__, "and safetensors", safetensors.__version__, "agree")
    if importlib.util.find_spec("torch"):
        check_with_torch(folder)


def check_with_torch(folder: Path) -> None:
    import safetensors.torch
    import torch

    assert_samples({k: t.numpy() for k, t in safetensors.torch.load_file(folder / "samples.safetensors").items()})
    half = safetensors.torch.load_file(folder / "bfloat16.safetensors")["bfloat16"]
    assert (half.dtype, half.tolist()) == (torch.bfloat16, BFLOAT16), half
    print("torch", torch.__version__, "agrees")


def dump(path: Path) -> None:
    arrays = dict(np.load(path)) if path.suffix == ".npz" else {"": np.load(path)}
    print(json.dumps({name: f"{a.dtype}[{' '.join(map(str, a.shape))}] {a.tobytes().hex()}" for name, a in arrays.items()}))


if __name__ == "__main__":
    {"write": write, "check": check, "dump": dump}[sys.argv[1]](Path(sys.argv[2]))
