/* What the names of a capture's folders and slices mean, in today's spelling and the older ones. */
#ifndef PARSER_CAPTURE_NAMES_H
#define PARSER_CAPTURE_NAMES_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* The vendor's collector calls the host device 64. */
enum { DEVICE_ID_LIMIT = 64 };

struct slice_name {
    char stem[NAME_MAX + 16];
    uint64_t number;
    uint32_t device; /* NO_INDEX if the name has none */
};

bool parse_slice_name(const char *name, struct slice_name *parsed);
bool parse_device_folder(const char *name, uint32_t *device);
/* A marker beside a slice, or a leftover of another parser. */
bool is_marker_name(const char *name);

#endif
