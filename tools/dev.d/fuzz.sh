# shellcheck shell=bash
# Fuzzing. The plain build makes the seeds, and clang builds the targets.

fuzz() {
    need "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" clang libclang-rt-dev llvm
    build
    # Unlike gcc, clang 14 does not define __SANITIZE_ADDRESS__.
    configure build/fuzz -DCMAKE_C_COMPILER=clang -DNPUPROF_SANITIZE=fuzzer-no-link,address,undefined \
        "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1 -gline-tables-only -D__SANITIZE_ADDRESS__"
    cmake --build build/fuzz --target fuzzers
    PYTHONPATH=tests "$PYTHON" -B tests/fuzz/fuzz.py "$@"
}
