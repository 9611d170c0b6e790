"""Each kernel in plain NumPy, to be run on float64."""

import numpy as np

matmul, add = np.matmul, np.add


def random(*shape):
    return np.asarray(np.random.default_rng([1, *shape]).standard_normal(shape), np.float32)


def relu(x):
    return np.maximum(x, 0)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)


def layer_norm(x, gamma=1, beta=0, epsilon=1e-5):
    centred = x - x.sum(-1, keepdims=True) / x.shape[-1]
    variance = (centred**2).sum(-1, keepdims=True) / x.shape[-1]
    return centred / np.sqrt(variance + epsilon) * gamma + beta


def reduce_sum(x, axis=None):
    return x.sum(axis)
