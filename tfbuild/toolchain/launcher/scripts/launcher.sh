#!/bin/bash
# Compiles the launcher for this machine. It has ccache call it under two more names.
set -euo pipefail

here=$(dirname "$0")
mkdir -p /opt/launcher
cd /opt/launcher
"$HOST_CXX" -std=c++17 -Og -s -static-libstdc++ -static-libgcc "$here/launcher.cpp" -o launcher
"$HOST_CC" -O1 -s -shared -fPIC "$here/lookups.c" -o lookups.so -ldl
ln -s launcher preprocess
ln -s launcher compile
