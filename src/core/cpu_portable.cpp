// The compiler maps these vectors to whatever the baseline CPU has.
#include "kernels.h"

namespace tfk {
namespace {

using Vector = float __attribute__((vector_size(16)));
constexpr int kTileRows = 4, kTileVectors = 2;

inline Vector MultiplyAdd(Vector a, Vector b, Vector c) { return a * b + c; }

#include "cpu_kernels.h"

}  // namespace

const Kernels kPortable = Table("portable");

}  // namespace tfk
