#!/bin/bash
# Compiles Rust's standard library for a target, with the flags of Rust's own releases.
#
#   rust-std.sh TRIPLE
set -euo pipefail
triple=$1
export PATH=/opt/rust/bin:$PATH RUSTC_BOOTSTRAP=1 CARGO_HOME=/tmp/cargo
export RUSTFLAGS="-Zforce-unstable-if-unmarked -Cembed-bitcode=yes -Cforce-unwind-tables=yes"
# Its build scripts run here.
mkdir -p /tmp/bin "$CARGO_HOME" /opt/rust-std/lib
ln -s "$HOST_CC" /tmp/bin/cc
PATH=/tmp/bin:$PATH
cat >"$CARGO_HOME/config.toml" <<END
source.crates-io.replace-with = "locked"
source.locked.directory = "/opt/crates/crates-io"
END

cargo build --release --frozen --target "$triple" --target-dir /tmp/target \
  --manifest-path /opt/rust/lib/rustlib/src/rust/library/sysroot/Cargo.toml \
  --features panic-unwind,backtrace
find "/tmp/target/$triple" -mindepth 3 -name 'lib*.rlib' -exec cp -t /opt/rust-std/lib {} +
