#!/usr/bin/env bash
# Usage: scripts/gpu-bundle.sh [PACKAGE...]
#
# Builds tests, the benchmarks and the examples into build/gpu, a folder that runs on a Linux GPU
# machine with no Go: see run-tests.sh and run.sh there. With no arguments it takes the tests of
# tensor, of every package that imports it, and of exec/cuda. If WEFT_TESTDATA is set, that folder
# goes along too. GOARCH is the other machine's processor (default amd64).
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 GOOS=linux GOARCH=${GOARCH:-amd64}

module=$(go list -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/bin" "$stage/tests"

# Each line is a package that has tests, then what it imports, with a space after every name.
format='{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{join .Deps " "}} {{join .TestImports " "}} {{join .XTestImports " "}} {{end}}'
packages=$(go list -f "$format" "${@:-./...}")
if (($# == 0)); then
  packages=$(grep -E "^$module/exec/cuda[ /]|$module/tensor " <<<"$packages")
fi

for package in $(cut -d' ' -f1 <<<"$packages"); do
  folder=${package#"$module"/}
  echo "building the tests of $folder"
  go test -c -ldflags='-s -w' -o "$stage/tests/$folder/package.test" "$package"
  if [[ -d $folder/testdata ]]; then cp -RL "$folder/testdata" "$stage/tests/$folder/"; fi
done

for folder in bench examples/*; do
  if compgen -G "$folder/*.go" >/dev/null && [[ $(go list -f '{{.Name}}' "./$folder") == main ]]; then
    echo "building $folder"
    go build -ldflags='-s -w' -o "$stage/bin/" "./$folder"
  fi
done

if [[ -n ${WEFT_TESTDATA:-} ]]; then
  cp -RL "$WEFT_TESTDATA" "$stage/data"
fi
chmod -R u+w "$stage"

rm -rf build/gpu
mkdir -p build/gpu
# The binaries have much in common, so the dictionary is larger than any one of them.
tar -C "$stage" -c . | xz -T0 --lzma2=preset=0,dict=32MiB >build/gpu/bundle.tar.xz
cp scripts/gpu-bundle/*.sh build/gpu/
du -sh build/gpu
