// The operations: each checks its operands, then runs a kernel on their device.
#pragma once

#include <utility>

#include "tensor.h"

namespace tfk {

Tensor Matmul(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b);
Tensor Add(const Tensor& a, const Tensor& b);
Tensor AddGrad(const Tensor& operand, const Tensor& dy);
Tensor Relu(const Tensor& x);
Tensor ReluGrad(const Tensor& x, const Tensor& dy);
Tensor Softmax(const Tensor& x);
Tensor SoftmaxGrad(const Tensor& y, const Tensor& dy);
Tensor LayerNorm(const Tensor& x, const Tensor* gamma, const Tensor* beta, float epsilon);
// For x, and for gamma.
std::pair<Tensor, Tensor> LayerNormGrad(const Tensor& x, const Tensor* gamma, const Tensor& dy,
                                        float epsilon);
Tensor ReduceSum(const Tensor& x, const int* axis);
Tensor ReduceSumGrad(const Tensor& x, const Tensor& dy, const int* axis);

}  // namespace tfk
