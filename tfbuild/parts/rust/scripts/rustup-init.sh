# shellcheck shell=bash
# Stands in for rustup's installer. A step's own ~/.cargo is ready from the start.
if [[ -n $CARGO_HOME && ! -e $CARGO_HOME/env ]]; then
  mkdir -p "$CARGO_HOME"
  cp -r /tmp/.cargo/bin /tmp/.cargo/env "$CARGO_HOME"
fi
exec /.cargo/bin/rustup install "$@"
