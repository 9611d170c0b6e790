# shellcheck shell=bash disable=SC2154 # programs.py adds the first lines
# Stands in for rustup. It installs nothing, and writes down each toolchain that it was asked for.
for word; do
  word=${word#*=}
  word=${word#+}
  [[ $word =~ ^(nightly|beta|1\.[0-9]+) ]] && echo "rustup $word" >>/run/tfbuild/trace
done
host=$("$rust/bin/rustc" -vV | sed -n 's/^host: //p')
case "$*" in
-V | --version) echo "rustup 1.28.0 (tfbuild's stand-in)" ;;
"run "*) exec "${@:3}" ;;
"which "*) command -v "${@: -1}" ;;
"toolchain list -"*) echo "$version-$host (default) /.cargo" ;; # Corrosion runs what is in its bin
show* | default | "toolchain list") echo "$version-$host (default)" ;;
"target list"*) for std in "$rust"/lib/rustlib/*-linux-*/; do basename "$std"; done ;;
esac
