#!/bin/bash
# Builds, for both architectures, the preloaded library that makes a root act as an ARM64 machine.
#
#   foreign.sh TARGET_ARCH HOST_ARCH
set -euo pipefail

mkdir -p /opt/foreign
for arch in "$@"; do
  "/opt/gcc/$arch/bin/$arch-conda-linux-gnu-gcc" -O2 -s -shared -fPIC -Wall \
    "$(dirname "$0")/foreign.c" -ldl -o "/opt/foreign/$arch.so"
  patchelf --remove-rpath "/opt/foreign/$arch.so"
done
