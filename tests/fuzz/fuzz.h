/* What every fuzz target has: libFuzzer's entry points, a scratch folder, and a way to fail. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdint.h>

#include "common/bytes.h"
#include "common/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t limit, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

_Noreturn void fuzz_fail(const char *format, ...) PRINTF_LIKE(1);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fuzz_fail(__VA_ARGS__))

/* A name in this process's folder in $TMPDIR. A crash leaves the folder, with the files that caused it. */
struct path scratch_path(const char *name);
void scratch_discard(const char *name);

/* A number that follows from the input, for picking among the things to do with it. */
uint32_t fuzz_choice(const uint8_t *data, size_t size);
/* A failure must have a cause, and no input is large enough to run out of memory. It may hold those words, though. */
void require_cause(const char *message, const uint8_t *data, size_t size);
/* Every .json file in and below a folder must be valid. */
void require_valid_json(const char *folder);

#endif
