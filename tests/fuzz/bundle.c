#include "tests/fuzz/bundle.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The mutator's own branches must not count as coverage, and it is slow with it. */
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("coverage"))), apply_to = function)
#endif

enum { MUTABLE_AT = 0, PATH_LENGTH_AT = 1, SIZE_AT = 2, HEAD_BYTES = 6, GROWTH_BYTES = 1024 };

struct member {
    bool is_mutable;
    char path[UINT8_MAX + 1];
    const uint8_t *bytes;
    size_t size;
    size_t start, end; /* in the bundle */
};

/* Moves to the member after this one, or from {0} to the first. */
static bool next_member(const uint8_t *data, size_t size, struct member *member)
{
    size_t start = member->end;
    if (size - start < HEAD_BYTES)
        return false;
    size_t length = data[start + PATH_LENGTH_AT], bytes = load_u32(data, start + SIZE_AT);
    if (size - start - HEAD_BYTES < length + bytes)
        return false;
    const uint8_t *path = data + start + HEAD_BYTES;
    *member =
        (struct member){data[start + MUTABLE_AT], "", path + length, bytes, start, start + HEAD_BYTES + length + bytes};
    memcpy(member->path, path, length);
    return true;
}

static void write_member(int folder, struct member *member)
{
    if (*member->path == '/' || strstr(member->path, ".."))
        return;
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, fd = openat(folder, member->path, flags, FILE_MODE);
    for (char *slash = member->path; fd < 0 && (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdirat(folder, member->path, FOLDER_MODE);
    }
    if (fd < 0 && (fd = openat(folder, member->path, flags, FILE_MODE)) < 0)
        return;
    REQUIRE(!write_all(fd, member->bytes, member->size) && !close(fd), "cannot write %s", member->path);
}

struct path bundle_write(const uint8_t *data, size_t size)
{
    scratch_discard("in");
    scratch_discard("out");
    struct path path = scratch_path("in");
    int folder = mkdir(path.text, FOLDER_MODE) ? -1 : open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(folder >= 0, "cannot make %s", path.text);
    for (struct member member = {0}; next_member(data, size, &member);)
        write_member(folder, &member);
    close(folder);
    return path;
}

static size_t below(unsigned *seed, size_t limit)
{
    return limit ? (size_t)rand_r(seed) % limit : 0;
}

#define ONE_OF(seed, array) (array)[below(seed, COUNT_OF(array))]

static bool pick_member(const uint8_t *data, size_t size, unsigned *seed, struct member *picked)
{
    size_t count = 0;
    for (struct member member = {0}; next_member(data, size, &member);)
        if (member.is_mutable && below(seed, ++count) == 0)
            *picked = member;
    return count;
}

/* A file that is being changed. It has GROWTH_BYTES of room at first. */
struct draft {
    uint8_t *bytes;
    size_t size;
    unsigned seed;
};

static void splice_draft(struct draft *draft, size_t at, size_t removed, const void *added, size_t length)
{
    memmove(draft->bytes + at + length, draft->bytes + at + removed, draft->size - at - removed);
    memcpy(draft->bytes + at, added, length);
    draft->size += length - removed;
}

static void change_anything(struct draft *draft)
{
    draft->size = LLVMFuzzerMutate(draft->bytes, draft->size, draft->size + GROWTH_BYTES);
}

/* Leaves the records after it where they are. */
static void change_in_place(struct draft *draft)
{
    size_t at = below(&draft->seed, draft->size), length = MIN(draft->size - at, 16);
    if (length)
        LLVMFuzzerMutate(draft->bytes + at, length, length);
}

static void change_field(struct draft *draft)
{
    size_t width = 1u << below(&draft->seed, 4), at = below(&draft->seed, draft->size / width) * width;
    if (draft->size < width)
        return;
    uint64_t value = 0, other = 0, top = 1ull << (8 * width - 1), small = below(&draft->seed, 64);
    memcpy(&value, draft->bytes + at, width);
    memcpy(&other, draft->bytes + below(&draft->seed, draft->size / width) * width, width);
    uint64_t values[] = {0, small, ~0ull, top, top - 1, value + small, value - small, value ^ 1ull << small, other};
    memcpy(draft->bytes + at, &ONE_OF(&draft->seed, values), width);
}

/* Repeats, overwrites or drops what is a whole record in some streams. */
static void change_record(struct draft *draft)
{
    static const size_t sizes[] = {32, 40, 64, 128, 256};
    uint8_t record[256];
    size_t size = ONE_OF(&draft->seed, sizes), count = draft->size / size, how = below(&draft->seed, 3);
    if (!count)
        return;
    memcpy(record, draft->bytes + below(&draft->seed, count) * size, size);
    splice_draft(draft, below(&draft->seed, count) * size, how ? size : 0, record, how == 2 ? 0 : size);
}

static void change_numeral(struct draft *draft)
{
    static const char *const numerals[] = {
        "0",
        "1",
        "-1",
        "64",
        "65536",
        "2147483648",
        "4294967295",
        "0.000001",
        "1e308",
        "nan",
        "9223372036854775",
        "9223372036854775807",
        "-9223372036854775807",
        "18446744073709551615",
    };
    size_t at = below(&draft->seed, draft->size), end;
    while (at < draft->size && !isdigit(draft->bytes[at]))
        at++;
    while (at && isdigit(draft->bytes[at - 1]))
        at--;
    for (end = at; end < draft->size && (isdigit(draft->bytes[end]) || draft->bytes[end] == '.');)
        end++;
    const char *numeral = ONE_OF(&draft->seed, numerals);
    splice_draft(draft, at, end - at, numeral, strlen(numeral));
}

static void change_file(struct draft *draft)
{
    static void (*const of_text[])(struct draft *) = {change_anything, change_anything, change_numeral};
    static void (*const of_records[])(struct draft *) = {
        change_anything, change_in_place, change_in_place, change_in_place, change_field,
        change_field,    change_field,    change_field,    change_record,   change_record,
    };
    bool is_text = !memchr(draft->bytes, 0, MIN(draft->size, 32));
    (is_text ? ONE_OF(&draft->seed, of_text) : ONE_OF(&draft->seed, of_records))(draft);
}

static void change_name(struct member *member)
{
    char *name = member->path + (path_name(member->path) - member->path);
    size_t room = (size_t)(member->path + UINT8_MAX - name);
    if (room)
        name[LLVMFuzzerMutate((uint8_t *)name, strlen(name), room)] = '\0';
}

/* Puts a member, or nothing if it has no path, where it came from. Returns the bundle's size. */
static size_t put_member(uint8_t *data, size_t size, size_t limit, const struct member *member)
{
    size_t length = strlen(member->path), bytes = length ? HEAD_BYTES + length + member->size : 0;
    size_t after = size - member->end;
    if (member->start + bytes + after > limit)
        return size;
    uint8_t *head = data + member->start;
    memmove(head + bytes, data + member->end, after);
    if (length) {
        head[MUTABLE_AT] = member->is_mutable;
        head[PATH_LENGTH_AT] = (uint8_t)length;
        put_u32(head, SIZE_AT, (uint32_t)member->size);
        memcpy(mempcpy(head + HEAD_BYTES, member->path, length), member->bytes, member->size);
    }
    return member->start + bytes + after;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    enum { RARELY = 40 };
    struct member member;
    if (!pick_member(data, size, &seed, &member))
        return size;
    size_t how = below(&seed, RARELY);
    struct draft draft = {malloc(member.size + GROWTH_BYTES), member.size, seed};
    REQUIRE(draft.bytes, "out of memory");
    memcpy(draft.bytes, member.bytes, member.size);
    if (how == 0)
        *member.path = '\0';
    else if (how == 1)
        change_name(&member);
    else
        change_file(&draft);
    member.bytes = draft.bytes;
    member.size = draft.size;
    size = put_member(data, size, limit, &member);
    free(draft.bytes);
    return size;
}

/* Adds a file of the other bundle, or appends it to the file of its name. Half of all mutations come here. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t limit, unsigned seed)
{
    enum { SELDOM = 8 };
    struct member member;
    if (size > limit)
        return 0;
    memcpy(out, data, size);
    if (below(&seed, SELDOM) || !pick_member(other, other_size, &seed, &member))
        return LLVMFuzzerCustomMutator(out, size, limit, seed);
    member.start = member.end = size;
    return put_member(out, size, limit, &member);
}

#ifdef __clang__
#pragma clang attribute pop
#endif
