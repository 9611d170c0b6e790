#!/bin/bash
# Builds, for both architectures, the preloaded library that makes a root act as an ARM64 machine.
#
#   foreign.sh TARGET_ARCH HOST_ARCH
set -euo pipefail

compile() {
  local compiler=$1 library=/opt/foreign/$2.so
  "$compiler" -O2 -s -shared -fPIC -Wall "$(dirname "$0")/foreign.c" -ldl -o "$library"
  patchelf --remove-rpath "$library"
}

mkdir -p /opt/foreign
compile "$TARGET_CC" "$1"
compile "$HOST_CC" "$2"
