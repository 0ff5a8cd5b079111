/* Reading a zstd file as a stream, with a limit on what it may expand to. */
#ifndef PARSER_CAPTURE_COMPRESSED_H
#define PARSER_CAPTURE_COMPRESSED_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

/* A file may expand to an allowance plus so many times its size. Real records shrink about tenfold. */
enum { EXPANSION_LIMIT = 1000, SLICE_ALLOWANCE_BYTES = 16 << 20 };

/* Whether the path is a regular file that begins like zstd. */
bool is_zstd_file(const char *path);

/* Reads from `fd`, which stays the caller's. NULL without memory. */
struct inflow *inflow_open(int fd, uint64_t allowance_bytes);
void inflow_close(struct inflow *inflow);
/* Returns the bytes read, 0 at the end, or -1. All that is sound is handed out before an error. */
ssize_t inflow_read(struct inflow *inflow, void *bytes, size_t room, struct error *error);

/* What a slice's frames say that it expands to. A size to plan with, not to trust. */
uint64_t expanded_slice_bytes(const char *path);

#endif
