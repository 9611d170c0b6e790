# shellcheck shell=bash disable=SC2154 # programs.py adds the first lines
# Starts the launcher.
if [[ $1 == +* ]]; then
  /.cargo/bin/rustup default "${1#+}"
  shift
fi
start='import sys; sys.path.append("/.cargo"); from launcher.rustc import main; main()'
exec "$python" -ISBc "$start" "$@"
