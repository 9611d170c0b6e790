#!/bin/bash
# Compiles patchelf from source, and proves it on a 64 KiB-aligned library.
#
#   patchelf.sh VERSION TARGET_ARCH HOST_ARCH
set -euo pipefail

version=$1 target=$2 host=$3
out=/opt/patchelf/bin
mkdir -p "$out"
cd "$(mktemp -d)"

"$HOST_CXX" -std=c++17 -O1 -s -static-libstdc++ -static-libgcc -D_FILE_OFFSET_BITS=64 \
  "-DPACKAGE_STRING=\"patchelf $version\"" /opt/patchelf-source/src/patchelf.cc -o "$out/patchelf"
test "$(cat /opt/patchelf-source/version)" = "$version"

echo 'int answer(void) { return 42; }' |
  "$TARGET_CC" -x c - -shared -fPIC -Wl,-z,max-page-size=65536 -o libproof.so
# On ARM64 patchelf must choose that page size itself. A long rpath forces a new segment.
page_size=()
[[ $target == aarch64 ]] || page_size=(--page-size 65536)
"$out/patchelf" "${page_size[@]}" --set-soname libproof.so --set-rpath "/$(printf '%05000d' 0)" libproof.so
"$TARGET_READELF" --segments --wide libproof.so | awk '
  $1 == "LOAD" && ($NF != "0x10000" || (strtonum($3) - strtonum($2)) % 65536) {
    print "patchelf broke the alignment: " $0
    exit 1
  }'
echo 'int answer(void); int main(void) { return answer() - 42; }' |
  "$TARGET_CC" -x c - -L. -lproof -o proof
[[ $target != "$host" ]] || LD_LIBRARY_PATH=. ./proof
