#!/bin/bash
# Builds a stand-in for the GPU driver, to link against and to load where there is no GPU.
# Like NVIDIA's own stub, which is not served for ARM64, every call returns CUDA_ERROR_STUB_LIBRARY.
set -euo pipefail

mkdir -p /opt/driver
"$TARGET_READELF" --dyn-syms --wide /opt/cuda/real/libcuda.so |
  awk '$4 == "FUNC" && $7 != "UND" && $8 ~ /^cu/ { print "int " $8 "(void) { return 34; }" }' |
  "$TARGET_CC" -x c - -s -shared -fPIC -nostdlib -Wl,-soname,libcuda.so.1 -o /opt/driver/libcuda.so.1
patchelf --remove-rpath /opt/driver/libcuda.so.1
