"""Writes the GGUF fixtures with ggml's own Python package: make_gguf.py DIR. It needs gguf, numpy and safetensors."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors.numpy

Type = gguf.GGMLQuantizationType


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_metadata(writer: gguf.GGUFWriter) -> None:
    for bits in (8, 16, 32, 64):
        getattr(writer, f"add_uint{bits}")(f"uint{bits}", 2**bits - 1)
        getattr(writer, f"add_int{bits}")(f"int{bits}", -(2 ** (bits - 1)))
    writer.add_float32("float32", 0.1)
    writer.add_float64("float64", 0.1)
    writer.add_bool("bool", True)
    writer.add_string("string", "naïve 层")
    writer.add_array("strings", ["a", "", "▁b"])
    writer.add_array("floats", [1.5, -2.0])
    writer.add_array("bools", [False, True])
    writer.add_array("nested", [[1, 2], ["x"]])


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(folder / "samples.gguf", "samples")
    writer.add_custom_alignment(64)
    add_metadata(writer)
    widened = {}
    for kind, shape in {
        Type.F32: (2, 3, 1, 5),
        Type.F16: (7,),
        Type.BF16: (3, 5),
        Type.Q8_0: (3, 64),
        Type.Q4_0: (2, 2, 96),
    }.items():
        stored = gguf.quantize(random.standard_normal(shape, np.float32), kind)
        writer.add_tensor(kind.name, stored, raw_dtype=kind)
        widened[kind.name] = gguf.dequantize(stored, kind)
    finish(writer)
    safetensors.numpy.save_file(widened, folder / "widened.safetensors")

    writer = gguf.GGUFWriter(folder / "big-endian.gguf", "samples", endianess=gguf.GGUFEndian.BIG)
    finish(writer)
    (folder / "types.json").write_text(json.dumps({kind.name: kind.value for kind in Type}) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
