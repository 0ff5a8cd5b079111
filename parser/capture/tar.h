/* The tar header, as far as a packed capture needs it. */
#ifndef PARSER_CAPTURE_TAR_H
#define PARSER_CAPTURE_TAR_H

#include <stddef.h>
#include <stdint.h>

enum { TAR_BLOCK_BYTES = 512 };
enum { TAR_FILE = '0', TAR_FOLDER = '5', TAR_LONG_NAME = 'L', TAR_EXTENDED = 'x', TAR_GLOBAL = 'g' };

/* Numbers are octal text. A path is prefix/name. */
struct tar_header {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8], type, link[100];
    char magic[6], version[2], user_name[32], group_name[32], major[8], minor[8], prefix[155], padding[12];
};
_Static_assert(sizeof(struct tar_header) == TAR_BLOCK_BYTES, "layout");

static inline unsigned tar_checksum(const struct tar_header *header)
{
    const size_t field = offsetof(struct tar_header, checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof *header; i++)
        sum += i >= field && i < field + sizeof header->checksum ? ' ' : ((const unsigned char *)header)[i];
    return sum;
}

static inline size_t tar_padding(uint64_t size)
{
    return -size % TAR_BLOCK_BYTES;
}

#endif
