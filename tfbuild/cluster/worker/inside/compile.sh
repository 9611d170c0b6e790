#!/bin/bash
# compile.sh PROOF
#
# Compiles only if the preprocessor finds here exactly what it found on the step's worker.
here=${0%/*}
mapfile -d '' -t preprocess <"$here/preprocess"
mapfile -d '' -t command <"$here/command"
proof=/run/tfbuild/proof
TFBUILD_PROOF=9 /opt/launcher/preprocess "${preprocess[@]}" 9>$proof &>/dev/null || exit
read -r -d '' found <$proof
[[ $found == "$1" ]] || exit
exec /opt/launcher/compile "${command[@]}"
