// The CUDA kernels, in a library of their own that loads when a GPU is first asked for.
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "kernels.h"

namespace tfk {
namespace {

constexpr int kThreads = 256, kTile = 16;
constexpr int64_t kMostBlocks = 65535;  // each kernel loops over what a grid does not cover

void Check(cudaError_t result) {
  if (result == cudaSuccess) return;
  cudaGetLastError();  // so that the next call does not report it again
  throw std::runtime_error(std::string("CUDA says: ") + cudaGetErrorString(result));
}

template <typename... Parameters, typename... Arguments>
void Launch(void (*kernel)(Parameters...), int64_t blocks, Arguments... arguments) {
  kernel<<<static_cast<unsigned>(std::min(blocks, kMostBlocks)), kThreads>>>(arguments...);
  Check(cudaGetLastError());
}

int64_t BlocksFor(int64_t size) { return (size + kThreads - 1) / kThreads; }

#define FOR_EACH_ELEMENT(i, size)                                            \
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < (size); \
       i += int64_t{gridDim.x} * kThreads)
// A block takes a row, whose first element is `at`, and its threads share the columns.
#define FOR_EACH_ROW(at, rows)                                                   \
  for (int64_t at = blockIdx.x * (rows).width; at < (rows).count * (rows).width; \
       at += gridDim.x * (rows).width)
#define FOR_EACH_COLUMN(j, width) for (int64_t j = threadIdx.x; j < (width); j += kThreads)

// Every thread of the block must call it, and each gets the result.
template <typename Term, typename Combine>
__device__ double Reduce(int64_t width, double start, Term term, Combine combine) {
  __shared__ double partial[kThreads];
  FOR_EACH_COLUMN(j, width) start = combine(start, term(j));
  __syncthreads();  // an earlier result may still be being read
  partial[threadIdx.x] = start;
  __syncthreads();
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half)
      partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + half]);
    __syncthreads();
  }
  return partial[0];
}

template <typename Term>
__device__ double SumOf(int64_t width, Term term) {
  return Reduce(width, 0, term, [](double a, double b) { return a + b; });
}

__global__ void Matmul(Matrix a, Matrix b, float* out, int64_t m, int64_t k, int64_t n) {
  static_assert(kTile * kTile == kThreads);
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  const int y = threadIdx.x / kTile, x = threadIdx.x % kTile;
  const int64_t across = (n + kTile - 1) / kTile, down = (m + kTile - 1) / kTile;
  for (int64_t tile = blockIdx.x; tile < across * down; tile += gridDim.x) {
    const int64_t row = tile / across * kTile + y, column = tile % across * kTile + x;
    float sum = 0;
    for (int64_t p = 0; p < k; p += kTile) {
      left[y][x] =
          row < m && p + x < k ? a.data[row * a.row_stride + (p + x) * a.column_stride] : 0;
      right[y][x] =
          p + y < k && column < n ? b.data[(p + y) * b.row_stride + column * b.column_stride] : 0;
      __syncthreads();
      for (int i = 0; i < kTile; ++i) sum += left[y][i] * right[i][x];
      __syncthreads();
    }
    if (row < m && column < n) out[row * n + column] = sum;
  }
}

__global__ void AddRow(const float* x, const float* row, float* out, Rows rows) {
  FOR_EACH_ELEMENT(i, rows.count * rows.width) out[i] = x[i] + row[i % rows.width];
}

__global__ void Relu(const float* x, float* out, int64_t size) {
  FOR_EACH_ELEMENT(i, size) out[i] = x[i] < 0 ? 0 : x[i];
}

__global__ void ReluGrad(const float* x, const float* dy, float* dx, int64_t size) {
  FOR_EACH_ELEMENT(i, size) dx[i] = x[i] > 0 ? dy[i] : 0;
}

__global__ void Softmax(const float* x, float* out, Rows rows) {
  FOR_EACH_ROW(at, rows) {
    const float top = Reduce(
        rows.width, x[at], [=](int64_t j) { return x[at + j]; },
        [](double a, double b) { return b > a ? b : a; });
    const auto power = [=](int64_t j) { return expf(x[at + j] - top); };
    const float scale = 1 / SumOf(rows.width, power);
    FOR_EACH_COLUMN(j, rows.width) out[at + j] = power(j) * scale;
  }
}

__global__ void SoftmaxGrad(const float* y, const float* dy, float* dx, Rows rows) {
  FOR_EACH_ROW(at, rows) {
    const float dot = SumOf(rows.width, [=](int64_t j) { return y[at + j] * dy[at + j]; });
    FOR_EACH_COLUMN(j, rows.width) dx[at + j] = y[at + j] * (dy[at + j] - dot);
  }
}

struct Normalizer {
  const float* x;
  float mean, scale;

  __device__ float operator()(int64_t j) const { return (x[j] - mean) * scale; }
};

__device__ Normalizer Normalize(const float* x, int64_t width, float epsilon) {
  const float mean = SumOf(width, [=](int64_t j) { return x[j]; }) / width;
  const double squares = SumOf(width, [=](int64_t j) { return (x[j] - mean) * (x[j] - mean); });
  return {x, mean, static_cast<float>(1 / sqrt(squares / width + epsilon))};
}

__global__ void LayerNorm(const float* x, const float* gamma, const float* beta, float* out,
                          Rows rows, float epsilon) {
  FOR_EACH_ROW(at, rows) {
    const Normalizer normal = Normalize(x + at, rows.width, epsilon);
    FOR_EACH_COLUMN(j, rows.width)
    out[at + j] = normal(j) * (gamma ? gamma[j] : 1) + (beta ? beta[j] : 0);
  }
}

__global__ void LayerNormGrad(const float* x, const float* gamma, const float* dy, float* dx,
                              float* gamma_terms, Rows rows, float epsilon) {
  FOR_EACH_ROW(at, rows) {
    const Normalizer normal = Normalize(x + at, rows.width, epsilon);
    const auto pull = [=](int64_t j) { return dy[at + j] * (gamma ? gamma[j] : 1); };
    const float shift = SumOf(rows.width, pull) / rows.width;
    const float stretch =
        SumOf(rows.width, [=](int64_t j) { return pull(j) * normal(j); }) / rows.width;
    FOR_EACH_COLUMN(j, rows.width) {
      dx[at + j] = (pull(j) - shift - normal(j) * stretch) * normal.scale;
      gamma_terms[at + j] = dy[at + j] * normal(j);
    }
  }
}

__global__ void Sum(const float* x, float* out, Axis axis) {
  for (int64_t i = blockIdx.x; i < axis.outer * axis.inner; i += gridDim.x) {
    const float* first = x + i / axis.inner * axis.count * axis.inner + i % axis.inner;
    const float sum = SumOf(axis.count, [=](int64_t j) { return first[j * axis.inner]; });
    if (threadIdx.x == 0) out[i] = sum;
  }
}

__global__ void SumGrad(const float* dy, float* dx, Axis axis) {
  FOR_EACH_ELEMENT(i, axis.outer * axis.count * axis.inner) {
    dx[i] = dy[i / (axis.count * axis.inner) * axis.inner + i % axis.inner];
  }
}

constexpr Kernels kCuda = {
    "cuda",
    [](Matrix a, Matrix b, float* out, int64_t m, int64_t k, int64_t n) {
      Launch(Matmul, (m / kTile + 1) * (n / kTile + 1), a, b, out, m, k, n);
    },
    [](const float* x, const float* row, float* out, Rows rows) {
      Launch(AddRow, BlocksFor(rows.count * rows.width), x, row, out, rows);
    },
    [](const float* x, float* out, int64_t size) { Launch(Relu, BlocksFor(size), x, out, size); },
    [](const float* x, const float* dy, float* dx, int64_t size) {
      Launch(ReluGrad, BlocksFor(size), x, dy, dx, size);
    },
    [](const float* x, float* out, Rows rows) { Launch(Softmax, rows.count, x, out, rows); },
    [](const float* y, const float* dy, float* dx, Rows rows) {
      Launch(SoftmaxGrad, rows.count, y, dy, dx, rows);
    },
    [](const float* x, const float* gamma, const float* beta, float* out, Rows rows,
       float epsilon) { Launch(LayerNorm, rows.count, x, gamma, beta, out, rows, epsilon); },
    [](const float* x, const float* gamma, const float* dy, float* dx, float* terms, Rows rows,
       float epsilon) {
      Launch(LayerNormGrad, rows.count, x, gamma, dy, dx, terms, rows, epsilon);
    },
    [](const float* x, float* out, Axis axis) {
      Launch(Sum, axis.outer * axis.inner, x, out, axis);
    },
    [](const float* dy, float* dx, Axis axis) {
      Launch(SumGrad, BlocksFor(axis.outer * axis.count * axis.inner), dy, dx, axis);
    },
};

int Count() {
  int count = 0;
  Check(cudaGetDeviceCount(&count));
  return count;
}

void Select(int index) { Check(cudaSetDevice(index)); }

float* Allocate(int64_t size) {
  float* data = nullptr;
  const cudaError_t result = cudaMalloc(&data, size * sizeof(float));
  if (result != cudaErrorMemoryAllocation) {
    Check(result);
    return data;
  }
  cudaGetLastError();
  return nullptr;
}

void Release(float* data) { cudaFree(data); }

// It waits for the kernels before it, so their failures surface here.
void Copy(const float* from, float* to, int64_t size) {
  Check(cudaMemcpy(to, from, size * sizeof(float), cudaMemcpyDefault));
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const Gpus tfk_gpus = {Count, Select, Allocate, Release, Copy, kCuda};

}  // namespace tfk
