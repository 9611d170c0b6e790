#include <immintrin.h>

#include "kernels.h"

namespace tfk {
namespace {

using Vector = float __attribute__((vector_size(32)));
constexpr int kTileRows = 6, kTileVectors = 2;  // 12 of 16 registers hold sums

inline Vector MultiplyAdd(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }

#include "cpu_kernels.h"

}  // namespace

// constexpr, so that loading the library runs none of this file's instructions.
constexpr Kernels kAvx2 = Table("avx2");

}  // namespace tfk
