"""tfkernels beside NumPy, one thread each, in tfbuild's own test root."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 41


def medians(*functions):
    """The functions take turns, so that a busy moment slows both."""
    seconds = [[] for _ in functions]
    for _ in range(ROUNDS):
        for function, times in zip(functions, seconds, strict=True):
            start = time.perf_counter()
            function()
            times.append(time.perf_counter() - start)
    return map(statistics.median, seconds)


def measure():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy as np
    import tfkernels

    def softmax(x):
        powers = np.exp(x - x.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)

    def layer_norm(x, gamma, beta):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(
            x.var(-1, keepdims=True) + 1e-5
        ) * gamma + beta

    large = np.random.default_rng(0).standard_normal((1024, 1024), dtype=np.float32)
    small = large[:512, :512].copy()
    cases = {
        "matmul 512": (np.matmul, tfkernels.matmul, (small, small.copy())),
        "matmul 1024": (np.matmul, tfkernels.matmul, (large, large.copy())),
        "softmax 1024x1024": (softmax, tfkernels.softmax, (large,)),
        "layer_norm 1024x1024": (layer_norm, tfkernels.layer_norm, (large, large[0], large[1])),
    }
    print(f"NumPy {np.__version__}, code path {tfkernels.build_info()['code_path']}")
    print("| kernel | NumPy | tfkernels | speed |\n| --- | --- | --- | --- |")
    for name, (*functions, operands) in cases.items():
        theirs, ours = medians(*(lambda f=f, operands=operands: f(*operands) for f in functions))
        print(f"| {name} | {theirs * 1e3:.2f} ms | {ours * 1e3:.2f} ms | {theirs / ours:.2f}x |")


def main():
    tfbuild, root = [sys.executable, "-m", "tfbuild"], Path(__file__).parents[1]
    subprocess.run([*tfbuild, "wheel", "--py=3.11", "-o", "build/bench"], cwd=root, check=True)
    (wheel,) = root.glob("build/bench/tfkernels-*-cp311-*.whl")
    inside = ["python", "/project/benchmarks/kernels.py", "measure"]
    subprocess.run([*tfbuild, "run", "--wheel", wheel, "--", *inside], cwd=root, check=True)


if __name__ == "__main__":
    measure() if sys.argv[1:] == ["measure"] else main()
