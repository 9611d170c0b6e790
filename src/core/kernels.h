#pragma once
#include <cstddef>

namespace tfk {
void Matmul(const float* a, const float* b, float* out, size_t m, size_t k, size_t n);
void Softmax(const float* x, float* out, size_t rows, size_t width);
}  // namespace tfk
