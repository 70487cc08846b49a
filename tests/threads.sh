#!/usr/bin/env bash
# usage: tests/threads.sh [PYTEST...]
# Runs the threaded parts under ThreadSanitizer: the unit tests in tests/bare, and then
# tests/e2e/test_threads.py, or the tests that are named, against the instrumented command.
# Their client comes from the ordinary build, since Python cannot load an instrumented library.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -e build-tsan/build.ninja ]] ||
    meson setup build-tsan -Db_sanitize=thread -Db_lundef=false -Doptimization=1 -Ddebug=false \
        -Dc_args=-g1 -Dcuda=disabled -Dtests=enabled >/dev/null
ninja -C build-tsan robocached tests/support/pretend_gpu tests/bare/test_threads >&2

reports=$PWD/build-tsan/reports
rm -rf "$reports" && mkdir "$reports"
export TSAN_OPTIONS="log_path=$reports/pid suppressions=$PWD/tests/threads.supp second_deadlock_stack=1"
(($#)) || set -- tests/e2e/test_threads.py

# Its runtime cannot start under the wider address randomisation of newer kernels.
status=0
setarch -R build-tsan/tests/bare/test_threads || status=1
RC_COMMAND=build-tsan/robocached setarch -R .venv/bin/pytest -q -m 'not gpu' "$@" || status=1
for report in "$reports"/*; do
    [[ ! -e $report ]] || { cat "$report" && status=1; }
done
exit $status
