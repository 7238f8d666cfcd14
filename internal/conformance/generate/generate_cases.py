"""Writes the conformance suite's expected results. It needs NumPy and PyTorch.

Usage: python internal/conformance/generate/generate_cases.py
"""

from pathlib import Path

import array_cases
import attention_cases
import norm_cases
import numpy as np
import pointwise_cases
import reduction_cases
import suite
import window_cases

if __name__ == "__main__":
    with np.errstate(all="ignore"):
        pointwise_cases.add()
        reduction_cases.add()
        array_cases.add()
        window_cases.add()
        attention_cases.add()
        norm_cases.add()
    suite.write(str(Path(__file__).parent.parent / "testdata" / "cases.json.gz"))
