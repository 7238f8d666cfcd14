#!/usr/bin/env bash
# Usage: run-tests.sh [TEST FLAG...]
#
# Runs every test binary of the bundle as run.sh does, with flags such as -test.v or -test.run=NAME.
# ONLY is a regular expression that selects packages, and WRAP a command to run each binary under:
#
#   ONLY='^tensor$' WRAP='compute-sanitizer --error-exitcode 1' run-tests.sh -test.short
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
"$here/run.sh" true
cd "$here/bundle/tests"

read -ra wrap <<<"${WRAP:-}"
if ! packages=$(find . -name package.test -printf '%h\n' | cut -c3- | sort | grep -E "${ONLY:-.}"); then
  echo "no package in the bundle matches '${ONLY:-.}'" >&2
  exit 1
fi
failed=()
for package in $packages; do
  echo "== $package"
  (cd "$package" && "$here/run.sh" "${wrap[@]}" ./package.test "$@") || failed+=("$package")
done
if ((${#failed[@]})); then
  echo "FAILED: ${failed[*]}"
  exit 1
fi
echo "All packages passed."
