#!/bin/bash
# Compiles the launcher, and what it has ccache call, for this machine.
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
"$HOST_CC" -O1 -s -shared -fPIC "$(dirname "$0")/lookups.c" -o /opt/launcher/lookups.so -ldl
wait "$launcher"
wait "$preprocess"
