#include <arm_neon.h>

#include "kernels.h"

namespace tfk {
namespace {

using Vector = float __attribute__((vector_size(16)));
constexpr int kTileRows = 6, kTileVectors = 4;  // 24 of 32 registers hold sums

inline Vector MultiplyAdd(Vector a, Vector b, Vector c) { return vfmaq_f32(c, a, b); }

#include "cpu_kernels.h"

}  // namespace

const Kernels kNeon = Table("neon");

}  // namespace tfk
