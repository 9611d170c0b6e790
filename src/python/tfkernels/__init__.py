from tfkernels._core import matmul, softmax

__all__ = ["matmul", "softmax"]
