#!/bin/bash
# Writes libtfkernels as a reproducible tarball to /output. Run it with `tfbuild run`.
set -euo pipefail

cmake -S src -B /tmp/build -G Ninja -DCMAKE_BUILD_TYPE=Release
cmake --build /tmp/build
version=$(pkg-config --modversion /tmp/build/tfkernels.pc)
name=libtfkernels-$version-linux-$TFBUILD_TARGET_ARCH${TFBUILD_TARGET_VARIANT:+-$TFBUILD_TARGET_VARIANT}
cmake --install /tmp/build --strip --prefix "/tmp/$name"
cp LICENSE "/tmp/$name"
find "/tmp/$name/lib" -type f -name '*.so*' -exec patchelf --remove-rpath {} \;
tar -C /tmp --sort=name --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner -c "$name" |
  gzip -n >"/output/$name.tar.gz"
