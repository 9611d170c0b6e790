#!/bin/bash
# Starts Bazel with the step's toolchain, caches and downloads. The caller's flags come later,
# and so win.
set -euo pipefail

programs=/opt/programs
tools=/opt/tools/bin
home=/tmp/.bazel
step=/run/tfbuild
proxy=/run/proxy

[[ ${1-} != --version ]] || exec $programs/bin/bazel-real "$@"

# Of the two copies of Bazel's helpers, only conda's unpacked one finds its libraries, four
# folders up. Bazel takes an installation for whole if its files date from ten years ahead.
install_base=$home/share/bazel/install/base
install() {
  local draft
  draft=$($tools/mktemp -d)
  $tools/cp -rT "$1" "$draft"
  $tools/chmod -R u+w "$draft"
  $tools/find "$draft" -type f -exec $tools/touch -d "10 years" {} +
  $tools/mkdir -p "${install_base%/*}"
  $tools/ln -sfT $programs/lib $home/lib
  $tools/mv -T "$draft" $install_base 2>/dev/null || [[ -d $install_base ]]
}

workspace() {
  local folder=$PWD
  while [[ $folder && ! -e $folder/WORKSPACE && ! -e $folder/WORKSPACE.bazel ]]; do
    [[ ! -e $folder/MODULE.bazel && ! -e $folder/REPO.bazel ]] || break
    folder=${folder%/*}
  done
  echo "$folder"
}

options=(--output_user_root="$home/output")
unpacked=("$programs"/share/bazel/install/*/)
if [[ -d ${unpacked[0]} ]]; then
  [[ -d $install_base ]] || install "${unpacked[0]}"
  options+=(--install_base="$install_base")
fi
# The root acts as a machine of the target's, and the JVM alone would not believe it.
machine=$($tools/uname -m)
[[ $machine == x86_64 ]] || options+=(--host_jvm_args=-Dos.arch="$machine")
[[ ! -f $proxy/ca.p12 ]] || options+=(--host_jvm_args=-Djavax.net.ssl.trustStore="$proxy/ca.p12")
if [[ -f $step/bazelrc ]]; then
  options+=(--bazelrc="$step/bazelrc")
  # A project without modules would still ask the registry for Bazel's own.
  if [[ ! -e $(workspace)/MODULE.bazel && $($programs/bin/bazel-real --version) == "bazel 7"* ]]; then
    options+=(--bazelrc="$step/bazelrc-workspace")
  fi
  # shellcheck source=/dev/null
  source $step/bazel-defaults.sh
fi
export JAVA_HOME=${JAVA_HOME:-$programs/lib/jvm}
exec $programs/bin/bazel-real "${options[@]}" "$@"
