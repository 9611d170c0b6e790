#!/bin/bash
# Makes GCC produce modern C++ that runs on an old system's libstdc++.
#
#   devtoolset.sh TARGET_ARCH GLIBC ALLOWED_SYMBOL_VERSION...
#
# Code links against stubs that offer only what the old system has, and takes the rest from a
# static archive. Process-wide state (streams, locales, exceptions) stays in the system's library.
set -euo pipefail

target=$1 glibc=$2
shift 2
allowed="$*"
here=$(dirname "$0")
out=/opt/devtoolset
triple=$target-conda-linux-gnu
tool=/opt/gcc/$target/bin/$triple
gcc_lib=$(dirname "$("$tool-gcc" -print-libgcc-file-name)")
gcc_lib=$(realpath "$gcc_lib")
mkdir -p "$out/bin" "$out/lib"
cd "$(mktemp -d)"

make_stub() {
  local library=$1
  "$tool-readelf" --dyn-syms --wide "$("$tool-gcc" "-print-file-name=$library")" |
    awk -v allowed="$allowed" -v script=versions.map -f "$here/stub.awk" >stub.s
  "$tool-gcc" -shared -nostdlib stub.s -o "$out/lib/$library" \
    -Wl,-soname,"$library" -Wl,--version-script=versions.map
}

make_archive() {
  local stateful=(ios_init.o globals_io.o locale_init.o eh_globals.o) defines=()
  if [[ $glibc == 2.17 ]]; then
    defines=(-D_GLIBCXX_USE_CXX11_ABI=0)
  else
    stateful+=(eh_terminate.o eh_term_handler.o eh_unex_handler.o)
    "$tool-g++" -O2 -fPIC -std=c++14 -c "$here/terminate.cpp" -o tfbuild_terminate.o
  fi
  "$tool-g++" -O2 -fPIC "${defines[@]}" -c "$here/streams.cpp" -o tfbuild_streams.o
  cp "$gcc_lib/libstdc++.a" "$out/lib/libstdc++_nonshared.a"
  chmod u+w "$out/lib/libstdc++_nonshared.a"
  "$tool-ar" dD "$out/lib/libstdc++_nonshared.a" "${stateful[@]}"
  "$tool-ar" rsD "$out/lib/libstdc++_nonshared.a" tfbuild_*.o
  "$tool-strip" --strip-debug -D "$out/lib/libstdc++_nonshared.a"
}

# Heap trampolines, which GCC has from 14 on, spare a module an executable stack.
make_libgcc_archive() {
  local members
  mapfile -t members < <("$tool-ar" t "$gcc_lib/libgcc_eh.a" | grep heap-trampoline)
  ((${#members[@]} == 0)) || "$tool-ar" x "$gcc_lib/libgcc_eh.a" "${members[@]}"
  "$tool-ar" rcsD "$out/lib/libgcc_nonshared.a" "${members[@]}"
}

link_programs() {
  local name prefix
  for prefix in "" "$target-linux-gnu-"; do
    for name in cc gcc c++ g++; do
      ln -s /opt/launcher/launcher "$out/bin/$prefix$name"
    done
    for name in addr2line ar as c++filt cpp gcc-ar gcc-nm gcc-ranlib gcov ld ld.bfd nm \
      objcopy objdump ranlib readelf size strings strip; do
      ln -s "$tool-$name" "$out/bin/$prefix$name"
    done
  done
}

link_programs
make_stub libstdc++.so.6
make_stub libgcc_s.so.1
make_archive
make_libgcc_archive
echo "GROUP ( $out/lib/libstdc++.so.6 $out/lib/libstdc++_nonshared.a )" >"$out/lib/libstdc++.so"
echo "GROUP ( $out/lib/libgcc_s.so.1 $out/lib/libgcc_nonshared.a -lgcc )" >"$out/lib/libgcc_s.so"
