#!/usr/bin/env bash
# Usage: run.sh COMMAND...
#
# Unpacks the bundle beside this script, once, and runs a command with the bundle's programs on PATH,
# WEFT_DEVICE=cuda unless it is set, and WEFT_TESTDATA naming the bundle's data if it has any:
#
#   run.sh bench -json mlp-train
#   run.sh compute-sanitizer mlp
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
bundle=$here/bundle

if [[ ! -e $bundle/.unpacked ]]; then
  mkdir -p "$bundle"
  tar -C "$bundle" -xf "$here/bundle.tar.xz"
  touch "$bundle/.unpacked"
fi
export PATH=$bundle/bin:$PATH WEFT_DEVICE=${WEFT_DEVICE:-cuda}
if [[ -d $bundle/data ]]; then export WEFT_TESTDATA=$bundle/data; fi
exec "$@"
