#!/bin/bash
# Compiles the launcher, and the two programs that it has ccache call, for this machine.
set -euo pipefail

compile() {
  "$HOST_CXX" -std=c++17 -O1 -s -static-libstdc++ -static-libgcc \
    "$(dirname "$0")/$1.cpp" -o "/opt/launcher/$1"
}

mkdir -p /opt/launcher
compile launcher &
launcher=$!
compile preprocess &
preprocess=$!
compile compile
wait "$launcher"
wait "$preprocess"
