#!/bin/sh
# Runs the CUDA kernels' tables of cases under compute-sanitizer, and fails on any finding.
set -eu

[ $# -eq 1 ] || { echo "usage: $0 BUILD_DIR" >&2; exit 2; }
tests=$1/tests/kernels/test_kernels
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
log=$(mktemp)
trap 'rm -f "$log"' EXIT

for tool in memcheck racecheck; do
    # Criterion runs each test in a process of its own, so the tool must follow children. Its
    # summary is checked beside the status, which does not show a racecheck warning.
    if RC_REQUIRE_GPU=1 compute-sanitizer --tool "$tool" --target-processes all \
        --error-exitcode 1 "$tests" --filter 'cuda_kernels/*' --jobs 4 >"$log" 2>&1 &&
        grep -Eq 'SUMMARY: 0 (errors|hazards)' "$log" &&
        ! grep -E '^=========' "$log" | grep -Evq 'COMPUTE-SANITIZER|SUMMARY: 0 '; then
        echo "$tool: clean"
        grep -E 'Synthesis|SUMMARY' "$log"
    else
        head -n 100 "$log"
        echo "$tool: FAILED" >&2
        exit 1
    fi
done
