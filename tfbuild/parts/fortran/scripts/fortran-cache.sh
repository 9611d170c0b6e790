#!/bin/bash
# A cache for Fortran objects, which ccache does not have.
#
#   compile GFORTRAN ARGUMENT...
#
# gfortran's front end always runs. It writes the module files and the dependency file, so these
# never come from the cache. The files that it reads, modules among them, are the object's key.
set -uo pipefail

compiler=("$@")
# The prefix waits for a core and for memory.
command=("$CCACHE_PREFIX" "$@")
program=$1
shift
# A build may have emptied PATH, and the compiler gets that one.
tools=/opt/tools/bin

uncached() { exec "${command[@]}"; }

# Folders differ between Pythons. They decide only which files are read, unless the object
# records the command line.
sources=() output="" flags=() records_command=""
while (($#)); do
  case $1 in
    -o) output=${2-} && shift ;;
    -I | -J | -isystem | -idirafter | -MF | -MQ | -MT) shift ;;
    -I* | -J* | -MD | -MMD | -MP) ;;
    # These write more files, or read some behind the front end's back.
    -fdump* | -fopt-info* | -fprofile* | -ftest-coverage | -fstack-usage | -fcallgraph-info* | \
      -fsave-* | -fc-prototypes* | -fsyntax-only | -fdiagnostics-format* | -fdiagnostics-*-output* | \
      -gsplit-dwarf | -W[ap],*) uncached ;;
    -g* | -flto* | -frecord-gcc-switches) records_command=yes ;;
    -c | -w | -cpp | -nocpp | -pipe | -pthread | -pedantic* | -std=* | --sysroot=* | --param=* | \
      -[DULl]?* | -[OWfm]*) flags+=("$1") ;;
    -*) uncached ;;
    *) sources+=("$1") ;;
  esac
  shift
done
((${#sources[@]} == 1)) || uncached
source=${sources[0]}
[[ ${source,,} =~ \.(f|for|ftn|fpp|f[0-9][0-9])$ ]] || uncached
name=${source##*/}
output=${output:-${name%.*}.o}
[[ $output != - && (! -e $output || -f $output) ]] || uncached

scratch=$($tools/mktemp -d /tmp/.fortran.XXXXXXXX) || uncached
trap '$tools/rm -rf "$scratch"' EXIT
: >"$scratch/reads"
front_end() {
  # What this takes says nothing of the memory that the whole compilation needs.
  TFBUILD_MEMORY_NOTE='' TFBUILD_COMPILER_NOTE='' "$CCACHE_PREFIX" $tools/env TMPDIR="$scratch" \
    TFBUILD_READS="$scratch/reads" LD_PRELOAD="${0%/*}/reads.so" "${compiler[@]}" -fsyntax-only
}
if ! front_end &>/dev/null; then
  "${command[@]}"
  exit
fi
# It also reads back what it writes: the preprocessed source, and drafts of modules.
mapfile -d '' -t reads < <($tools/grep -zv -e "^$scratch/" -e 'mod0$' "$scratch/reads")

print_inputs() {
  local file
  printf '%s\0' "$CCACHE_COMPILERCHECK" "$program" "${SOURCE_DATE_EPOCH-$EPOCHSECONDS}" "${flags[@]}"
  if [[ $records_command ]] || $tools/grep -qi compiler_options -- "${reads[@]}"; then
    printf '%s\0' "$PWD" "${command[@]}"
  fi
  if $tools/grep -q __TIMESTAMP__ -- "${reads[@]}"; then
    $tools/stat -c %Y -- "${reads[@]}"
  fi
  # Run-time errors name the source and its includes, but no module file.
  for file in "${reads[@]}"; do
    [[ $file == *.mod || $file == *.smod ]] || printf '%s\0' "$file"
  done
  $tools/b2sum -- "${reads[@]}" | $tools/cut -d ' ' -f 1
}

key() {
  ((${#reads[@]})) && print_inputs 2>/dev/null | $tools/b2sum -l 160 | $tools/cut -d ' ' -f 1
}

count() { echo "$1" >>"$CCACHE_STATSLOG"; }

keep() {
  $tools/cp -- "$1" "$2.tmp${scratch##*.}" && $tools/mv -- "$2.tmp${scratch##*.}" "$2"
}

if ! key=$(key); then
  "${command[@]}"
  exit
fi
entry=$CCACHE_DIR/fortran/${key:0:2}/$key
if [[ -f $entry.messages ]] && $tools/cp --remove-destination -- "$entry.o" "$output" 2>/dev/null; then
  $tools/cat "$entry.messages" >&2
  $tools/touch -c "$entry.o" "$entry.messages"
  count preprocessed_cache_hit
  exit 0
fi

"${command[@]}" 2>"$scratch/messages"
status=$?
$tools/cat "$scratch/messages" >&2
count cache_miss
# Another compiler may have replaced a module meanwhile.
if ((status == 0)) && [[ $(key) == "$key" ]] && $tools/mkdir -p "${entry%/*}"; then
  keep "$output" "$entry.o" && keep "$scratch/messages" "$entry.messages"
fi
exit $status
