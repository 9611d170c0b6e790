#!/bin/bash
# Installs the cache for Fortran objects, and compiles the library that it watches reads with.
set -euo pipefail

here=$(dirname "$0")
out=/opt/fortran-cache
mkdir -p "$out"
install -m 755 "$here/fortran-cache.sh" "$out/compile"
"$HOST_CC" -shared -fPIC -O1 -s "$here/fortran-reads.c" -ldl -o "$out/reads.so"
