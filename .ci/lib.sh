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
  echo "+ $*"
  "$@"
}
