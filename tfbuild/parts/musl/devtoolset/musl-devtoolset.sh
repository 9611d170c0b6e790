#!/bin/bash
# Gives musl's GCC its usual names, and a libgcc_s.
#
#   musl-devtoolset.sh TARGET_ARCH PREFIX_OF_GCC
#
# All modules of a wheel must share one unwinder. That of libgcc_eh.a suits any C library, but its
# functions are hidden, so each gets a public one that jumps to it.
set -euo pipefail
target=$1 tool=$2
out=/opt/devtoolset
mkdir -p "$out"/{bin,lib,licenses}
cd "$(mktemp -d)"

link_programs() {
  local name prefix
  for prefix in "" "$target-linux-musl-" "$target-alpine-linux-musl-"; do
    for name in cc gcc c++ g++; do
      ln -s /opt/launcher/launcher "$out/bin/$prefix$name"
    done
    for name in addr2line ar as c++filt cpp gcc-ar gcc-nm gcc-ranlib ld ld.bfd nm objcopy \
      objdump ranlib readelf size strings strip; do
      ln -s "$tool-$name" "$out/bin/$prefix$name"
    done
  done
}

make_libgcc_s() {
  local archive name jump=jmp
  [[ $target == aarch64 ]] && jump=b
  archive=$("$tool-gcc" -print-file-name=libgcc_eh.a)
  "$tool-nm" --defined-only "$archive" 2>/dev/null | awk '$2 == "T" { print $3 }' | sort -u |
    while read -r name; do
      echo "$name hidden$name" >>names
      echo ".globl $name; .type $name, %function; $name: $jump hidden$name; .size $name, .-$name"
    done >public.s
  "$tool-objcopy" -D --redefine-syms=names "$archive" hidden.a
  "$tool-gcc" -shared -s -nodefaultlibs -Wa,--noexecstack public.s hidden.a -lgcc -lc \
    -Wl,-z,defs,-soname,libgcc_s.so.1 -o "$out/lib/libgcc_s.so.1"
  echo "GROUP ( $out/lib/libgcc_s.so.1 -lgcc )" >"$out/lib/libgcc_s.so"
  # What Rust calls the unwinder of a static program.
  echo "GROUP ( -lgcc_eh -lgcc -lc )" >"$out/lib/libunwind.a"
}

link_programs
make_libgcc_s
cp "${tool%/bin/*}"/share/licenses/gcc/* "$out/licenses"
