# shellcheck shell=bash
# Fuzzing. The plain build makes the seeds, and clang builds the targets.

fuzz() {
    need "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" "${FUZZ_PACKAGES[@]}"
    build
    # The short pass would spend longer on optimising than it gains.
    local folder=build/fuzz level=-O1
    (($#)) || folder=build/fuzz-short level=-O0
    # Unlike gcc, clang 14 does not define __SANITIZE_ADDRESS__.
    configure $folder -DCMAKE_C_COMPILER=clang -DNPUPROF_SANITIZE=fuzzer-no-link,address,undefined \
        "-DCMAKE_C_FLAGS_RELWITHDEBINFO=$level -gline-tables-only -D__SANITIZE_ADDRESS__"
    cmake --build $folder --target fuzzers
    NPUPROF_FUZZERS=$folder PYTHONPATH=tests/support "$PYTHON" -B tests/fuzz/fuzz.py "$@"
}
