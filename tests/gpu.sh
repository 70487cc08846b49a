#!/bin/sh
# Every GPU test. It installs and builds nothing, so it also runs where the build was copied to.
set -u

[ $# -ge 1 ] || { echo "usage: $0 BUILD_DIR [PYTEST ARGUMENTS]" >&2; exit 2; }
export RC_BUILD_DIR="$1" RC_REQUIRE_GPU=1
shift
tests=$(dirname "$0")
logs=$(mktemp -d)
trap 'rm -r "$logs"' EXIT
workers=$(($(nproc) < 12 ? $(nproc) : 12))

# Pytest exits with 5 where the caller's arguments leave one of the two runs no test.
run_pytest() {
    python3 -m pytest -q "$tests" "$@" || [ $? -eq 5 ]
}

"$RC_BUILD_DIR/tests/kernels/test_kernels" >"$logs/kernels" 2>&1 &
kernels=$!
"$tests/kernels/sanitize.sh" "$RC_BUILD_DIR" >"$logs/sanitizer" 2>&1 &
sanitizer=$!

status=0
run_pytest -m 'gpu and not alone' -n "$workers" "$@" || status=1
wait $kernels || status=1
cat "$logs/kernels"
wait $sanitizer || status=1
cat "$logs/sanitizer"
run_pytest -m 'gpu and alone' "$@" -n 0 || status=1
exit $status
