# shellcheck shell=bash
# What the scripts in this folder share. They source it from the root of the repository.

cache=${WEFT_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weft-ci}

if ! command -v micromamba >/dev/null; then
  echo "$0 needs micromamba on PATH, to install its tools from conda-forge" >&2
  exit 1
fi

# environment ARGS... prints the folder of a conda environment, which it makes only once.
environment() {
  local prefix
  prefix=$cache/$(cksum <<<"$*" | cut -d' ' -f1)
  if [[ ! -e $prefix/.complete ]]; then
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2 || return
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}

step() {
  echo "+ [${SECONDS}s] $*"
  "$@"
}

# The rest needs the test binaries and the examples built in the folder $work.

# tests PACKAGE FLAGS... runs a package's tests.
tests() {
  (cd "$1" && step "$work/$(basename "$1").test" "${@:2}")
}

# examples runs each example briefly, at its own sizes.
examples() {
  local digits=$work/digits-$WEFT_DEVICE
  mkdir "$digits"
  { printf '\0\0\10\3\0\0\2\200\0\0\0\34\0\0\0\34' && head -c $((640 * 28 * 28)) /dev/zero; } >"$digits/t10k-images-idx3-ubyte"
  { printf '\0\0\10\1\0\0\2\200' && head -c 640 /dev/zero; } >"$digits/t10k-labels-idx1-ubyte"
  step "$work/mlp" -epochs 1 -png "$digits/spirals.png"
  step "$work/mlp" -epochs 1 -data "$digits"
  step "$work/cnn" -epochs 1 -data "$digits"
  step "$work/gpt" -data LICENSE -steps 3 -sample 3
  step "$work/generate" -model examples/generate/testdata/gpt2 -prompt Once -n 4
  step "$work/generate" -model examples/generate/testdata/llama3.gguf -prompt Once -n 4
  step "$work/faults"
  tests examples/serve -test.run ConcurrentRequests
}

# together JOB... runs functions at the same time, and fails if any does. Each one's output follows when it has ended.
together() {
  local job failed=
  local -A processes
  for job; do
    (time "$job") >"$work/$job.log" 2>&1 &
    processes[$job]=$!
  done
  for job; do
    wait "${processes[$job]}" || failed+=" $job"
    cat "$work/$job.log"
  done
  if [[ $failed ]]; then
    echo "Failed:$failed" >&2
    return 1
  fi
}
