#!/bin/bash
# Builds stand-ins for the GPU driver's libraries, to link against and to load where there is no
# GPU. NVIDIA's own stubs come only with the compiler's architecture.
set -euo pipefail

stub() {
  "$TARGET_CC" -x c - -s -shared -fPIC -nostdlib -Wl,-soname,"$1" -o "/opt/driver/$1"
  patchelf --remove-rpath "/opt/driver/$1"
}

mkdir -p /opt/driver
# Every call returns CUDA_ERROR_STUB_LIBRARY.
"$TARGET_READELF" --dyn-syms --wide /opt/cuda/real/libcuda.so |
  awk '$4 == "FUNC" && $7 != "UND" && $8 ~ /^cu/ { print "int " $8 "(void) { return 34; }" }' |
  stub libcuda.so.1

# Every call returns NVML_ERROR_DRIVER_NOT_LOADED. An older toolchain.lock has no such header.
if [[ -e /opt/cuda/include/nvml.h ]]; then
  {
    echo 'const char *nvmlErrorString(void) { return "Driver Not Loaded"; }'
    sed -nE 's/.*DECLDIR +(nvml\w+) *\(.*/int \1(void) { return 9; }/p' /opt/cuda/include/nvml.h |
      sort -u
  } | stub libnvidia-ml.so.1
fi
