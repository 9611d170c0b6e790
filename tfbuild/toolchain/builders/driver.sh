#!/bin/bash
# Builds a stand-in for the GPU driver, to link against and to load where there is no GPU.
# Like NVIDIA's own stub, which is not served for ARM64, every call returns CUDA_ERROR_STUB_LIBRARY.
#
#   driver.sh TARGET_ARCH
set -euo pipefail

tool=/opt/gcc/$1/bin/$1-conda-linux-gnu
mkdir -p /opt/driver
"$tool-readelf" --dyn-syms --wide /opt/cuda/real/libcuda.so |
  awk '$4 == "FUNC" && $7 != "UND" && $8 ~ /^cu/ { print "int " $8 "(void) { return 34; }" }' |
  "$tool-gcc" -x c - -s -shared -fPIC -nostdlib -Wl,-soname,libcuda.so.1 -o /opt/driver/libcuda.so.1
patchelf --remove-rpath /opt/driver/libcuda.so.1
