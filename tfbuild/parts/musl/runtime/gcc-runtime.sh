#!/bin/bash
# Compiles libstdc++, libgomp and libatomic for musl.
#
#   gcc-runtime.sh TARGET_ARCH PREFIX_OF_GCC
set -euo pipefail
target=$1 tool=$2
out=/opt/gcc-runtime
libraries=(libstdc++-v3 libgomp libatomic)
mkdir -p /tmp/source /tmp/build/libgcc "$out"/{lib,licenses}

export CC="$tool-gcc -L/opt/devtoolset/lib" CXX="$tool-gcc -shared-libgcc -L/opt/devtoolset/lib"
export CFLAGS=-O2 CXXFLAGS=-O2
for name in ar as ld nm objdump ranlib strip; do
  export "${name^^}=$tool-$name"
done

unpack() {
  local wanted=("${libraries[@]}" libgcc libbacktrace libiberty include config)
  wanted+=(gcc/BASE-VER gcc/DATESTAMP "config[.-]*" install-sh ltmain.sh missing mkinstalldirs)
  tar -xJf /opt/gcc-source/gcc.tar.xz -C /tmp/source --strip-components=1 --wildcards \
    --no-wildcards-match-slash "${wanted[@]/#/*/}" "*/COPYING3" "*/COPYING.RUNTIME"
  # Without this, which a whole build of GCC would have made, there is no std::thread.
  cp /tmp/source/libgcc/gthr-posix.h /tmp/build/libgcc/gthr-default.h
}

build() {
  mkdir "/tmp/build/$1"
  cd "/tmp/build/$1"
  # As a cross build on every machine, so that all get the same. musl has no ifunc.
  libat_cv_have_ifunc=no "/tmp/source/$1/configure" --quiet --prefix=/ --libdir=/lib \
    --build=i686-build-linux-gnu --host="$target-linux-musl" --with-pic \
    --disable-{multilib,nls,symvers,werror,dependency-tracking,libstdcxx-pch,libstdcxx-backtrace} \
    --with-gxx-include-dir=/include
  make -s -j"$(nproc)" MAKEINFO=true
  make -s install MAKEINFO=true DESTDIR="/tmp/installed/$1"
}

keep() {
  local library
  cp -r /tmp/installed/libstdc++-v3/include "$out"
  # GCC looks for the target's own headers under the name that it was configured with.
  mv "$out/include/$target-linux-musl" "$out/include/${tool##*/}"
  rm -f /tmp/installed/*/lib*/*.{la,py}
  cp -P /tmp/installed/*/lib*/lib* "$out/lib"
  for library in "$out"/lib/*.so; do
    "$STRIP" --strip-unneeded "$(realpath "$library")"
    patchelf --remove-rpath "$(realpath "$library")"
  done
  cp /tmp/source/COPYING* "$out/licenses"
}

unpack
builds=()
for library in "${libraries[@]}"; do
  build "$library" &
  builds+=($!)
done
for each in "${builds[@]}"; do
  wait "$each"
done
keep
