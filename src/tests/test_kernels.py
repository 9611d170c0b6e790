import numpy as np
import tfkernels


def test_matmul_and_softmax_match_numpy():
    a, b = np.random.default_rng(0).standard_normal((2, 9, 9), dtype=np.float32)
    np.testing.assert_allclose(tfkernels.matmul(a, b.T), a @ b.T, atol=1e-5)
    expected = np.exp(a) / np.exp(a).sum(-1, keepdims=True)
    np.testing.assert_allclose(tfkernels.softmax(a), expected, rtol=1e-5)
