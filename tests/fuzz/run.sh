#!/usr/bin/env bash
# usage: tests/fuzz/run.sh [SECONDS] [TARGET]
# Builds the targets with clang, ASan and UBSan, and runs each, or one, for ten minutes or SECONDS.
# What they learn stays in build-fuzz/corpus. Keep a finding as inputs/TARGET/bad-NAME or good-NAME.
set -euo pipefail
cd "$(dirname "$0")/../.."

seconds=${1:-600}
targets=${2:-$(ls tests/fuzz/inputs)}

[[ -e build-fuzz/build.ninja ]] ||
    CC=clang meson setup build-fuzz -Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false \
        -Doptimization=1 -Dcuda=disabled -Dtests=enabled >/dev/null

status=0
for target in $targets; do
    ninja -C build-fuzz "tests/fuzz/fuzz_$target" >&2
    corpus=build-fuzz/corpus/$target log=build-fuzz/$target.log words=()
    mkdir -p "$corpus"
    [[ ! -e tests/fuzz/$target.dict ]] || words=("-dict=tests/fuzz/$target.dict")
    # Clang 14's ASan cannot start under the wider address randomisation of newer kernels.
    if UBSAN_OPTIONS=print_stacktrace=1 setarch -R "build-fuzz/tests/fuzz/fuzz_$target" \
        -max_total_time="$seconds" -max_len=8192 -timeout=20 "${words[@]}" \
        -artifact_prefix="build-fuzz/$target-" "$corpus" "tests/fuzz/inputs/$target" 2>"$log"; then
        echo "$target: $(grep -a DONE "$log")"
    else
        grep -av '^#[0-9]' "$log" | tail -n 60
        echo "$target: FAILED, see $log"
        status=1
    fi
done
exit $status
