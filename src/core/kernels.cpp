#include "kernels.h"

#include <algorithm>
#include <cmath>

namespace tfk {

void Matmul(const float* a, const float* b, float* out, size_t m, size_t k, size_t n) {
  std::fill_n(out, m * n, 0.0f);
  for (size_t i = 0; i < m; ++i) {
    for (size_t p = 0; p < k; ++p) {
      for (size_t j = 0; j < n; ++j) out[i * n + j] += a[i * k + p] * b[p * n + j];
    }
  }
}

void Softmax(const float* x, float* out, size_t rows, size_t width) {
  for (size_t row = 0; row < rows; ++row, x += width, out += width) {
    const float top = *std::max_element(x, x + width);
    double sum = 0;
    for (size_t i = 0; i < width; ++i) sum += out[i] = std::exp(x[i] - top);
    for (size_t i = 0; i < width; ++i) out[i] /= sum;
  }
}

}  // namespace tfk
