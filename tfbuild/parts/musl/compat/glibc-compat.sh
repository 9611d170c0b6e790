#!/bin/bash
# Builds, for both architectures, the library with which a Python for glibc runs on musl.
#
#   glibc-compat.sh TARGET_ARCH HOST_ARCH [EMULATED_PYTHON...]
set -euo pipefail
out=/opt/glibc-compat

compile() {
  local compiler=$1 library=$out/$2/libtfbuild-compat.so
  mkdir -p "$out/$2"
  "$compiler" -O2 -s -shared -fPIC -fno-builtin -Wall "$(dirname "$0")/glibc-compat.c" \
    -ldl -pthread -o "$library"
  # The tag lets a wheel leave zlib to the system.
  cp "/opt/system/manylinux_2_28_$2/lib64/libz.so.1" "$out/$2"
  patchelf --remove-rpath "$library" "$out/$2/libz.so.1"
  patchelf --add-needed libtfbuild-compat.so "$out/$2/libz.so.1"
}

compile "$TARGET_CC" "$1"
compile "$HOST_CC" "$2"
if [[ $1 == aarch64 ]]; then
  for library in "$out/$1"/*; do
    patchelf --replace-needed ld-linux-aarch64.so.1 libc.musl-aarch64.so.1 "$library"
  done
fi

mkdir "$out/start"
"$HOST_CC" -O2 -s -Wall -Wl,--dynamic-linker="/lib/ld-musl-$2.so.1" \
  "$(dirname "$0")/start-python.c" -o /tmp/start-python
patchelf --remove-rpath /tmp/start-python
# Like those in the Pythons themselves, which platform.libc_ver would find.
sed -i 's/GLIBC_/MUSLC_/g; s/libc\.so\.6/libm.so.6/g' /tmp/start-python
for python in "${@:3}"; do
  cp /tmp/start-python "$out/start/$python"
done
