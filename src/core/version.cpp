// The one file that differs between variants, so that the rest compiles once for all of them.
#include "tfkernels.h"

const char* tfk_version(void) { return TFK_VERSION; }

const char* tfk_compiler(void) {
#ifdef __clang__
  return __VERSION__;
#else
  return "GCC " __VERSION__;
#endif
}

const char* tfk_gpu_architectures(void) { return TFK_GPU_ARCHITECTURES; }
