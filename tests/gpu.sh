#!/bin/sh
# Every GPU test. It installs and builds nothing, so it also runs where the build was copied to.
set -u

[ $# -ge 1 ] || { echo "usage: $0 BUILD_DIR [PYTEST ARGUMENTS]" >&2; exit 2; }
export RC_BUILD_DIR="$1" RC_REQUIRE_GPU=1
shift
tests=$(dirname "$0")

status=0
"$RC_BUILD_DIR/tests/kernels/test_kernels" || status=1
"$tests/kernels/sanitize.sh" "$RC_BUILD_DIR" || status=1
python3 -m pytest -q -m gpu "$tests" "$@" || status=1
exit $status
