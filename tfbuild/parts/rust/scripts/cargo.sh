# shellcheck shell=bash disable=SC2154 # programs.py adds the first lines
# Puts tfbuild's settings above the project's. `cargo +stable` is rustup's way to name a toolchain.
if [[ $1 == +* ]]; then
  /.cargo/bin/rustup default "${1#+}"
  shift
fi
# No lock has the crates of a program from a registry.
[[ $1 == install && " $* " != *" --path"* ]] && exec "$rust/bin/cargo" "$@"
exec "$rust/bin/cargo" --config /.cargo/config.toml "$@"
