/*
 * A folder as one fuzz input, and mutations that change one of its files at a time. For each file there is a byte that
 * says whether it may be mutated, a byte with the length of its path, 4 bytes with its size, the path and the contents.
 */
#ifndef TESTS_FUZZ_BUNDLE_H
#define TESTS_FUZZ_BUNDLE_H

#include "tests/fuzz/fuzz.h"

/* Replaces the scratch folder "in" by the bundle's files, removes "out", and returns the path of "in". */
struct path bundle_write(const uint8_t *data, size_t size);

#endif
