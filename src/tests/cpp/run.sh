#!/bin/bash
# Builds and runs the C++ tests inside `tfbuild run`. `make cpp-tests` calls it.
set -euo pipefail

cmake -S src -B /tmp/build -G Ninja -DCMAKE_BUILD_TYPE=Release -DTFKERNELS_TESTS=ON \
  -DGOOGLETEST_SOURCE="$PWD/build/googletest"
cmake --build /tmp/build
ctest --test-dir /tmp/build --output-on-failure --no-tests=error
