/* Reading a packed capture, also one that GNU tar, BSD tar or Python made. */
#include "parser/capture/packed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "parser/capture/capture.h"
#include "parser/capture/compressed.h"
#include "parser/capture/tar.h"

enum { PIECE_BYTES = 256 << 10, PACK_ALLOWANCE_BYTES = 256 << 20, DEEPEST_MEMBER = 16 };
/* A pack may have an allowance of members, and one more for each so many of its bytes. */
enum { MEMBER_ALLOWANCE = 10000, BYTES_PER_MEMBER = 16 };

struct unpacking {
    struct inflow *inflow;
    const char *scratch;
    struct progress *progress;
    struct error *error;
    struct path long_name; /* for the next member, or "" */
    char piece[PIECE_BYTES + 1];
};

static int take(struct unpacking *unpacking, void *bytes, size_t length)
{
    if (progress_cancelled(unpacking->progress))
        return error_set(unpacking->error, "interrupted");
    for (size_t done = 0; done < length;) {
        ssize_t got = inflow_read(unpacking->inflow, (char *)bytes + done, length - done, unpacking->error);
        if (got < 0)
            return -1;
        if (got == 0)
            return error_set(unpacking->error, "the tar archive is cut short");
        done += got;
    }
    return 0;
}

static bool parse_octal(const char *field, size_t length, uint64_t *value)
{
    size_t i = 0, digits = 0;
    while (i < length && field[i] == ' ')
        i++;
    for (*value = 0; i < length && field[i] >= '0' && field[i] <= '7'; i++, digits++)
        *value = *value * 8 + (field[i] - '0');
    return digits && (i == length || field[i] == ' ' || field[i] == '\0');
}

/* Lines of the form "LENGTH KEY=VALUE\n". Only the path matters. */
static int read_extended(struct unpacking *unpacking, size_t size)
{
    for (const char *line = unpacking->piece, *end = line + size; line < end;) {
        const char *key = line;
        uint64_t length;
        if (!scan_u64(&key, &length) || *key++ != ' ' || length > (size_t)(end - line) || line + length <= key)
            return error_set(unpacking->error, "a malformed extended tar header");
        line += length;
        if (starts_with(key, "path=") && key + strlen("path=") < line &&
            path_format(&unpacking->long_name, unpacking->error, "%.*s", (int)(line - 1 - key - strlen("path=")),
                        key + strlen("path=")))
            return -1;
    }
    return 0;
}

static int read_preamble(struct unpacking *unpacking, char type, uint64_t size)
{
    if (size > PIECE_BYTES - TAR_BLOCK_BYTES)
        return error_set(unpacking->error, "an extended tar header of %" PRIu64 " bytes is past the limit", size);
    if (take(unpacking, unpacking->piece, size + tar_padding(size)))
        return -1;
    unpacking->piece[size] = '\0';
    if (type == TAR_LONG_NAME)
        return path_format(&unpacking->long_name, unpacking->error, "%s", unpacking->piece);
    return type == TAR_EXTENDED ? read_extended(unpacking, size) : 0;
}

static int check_name(const char *name, struct error *error)
{
    int depth = 0;
    for (const char *part = name; *part; part += *part == '/', depth++) {
        size_t length = strcspn(part, "/");
        if (*name == '/' || (length == 2 && starts_with(part, "..")))
            return error_set(error, "the member %.200s points outside the pack", name);
        part += length;
    }
    if (depth > DEEPEST_MEMBER)
        return error_set(error, "the member %.200s is more than %d folders deep", name, DEEPEST_MEMBER);
    return 0;
}

static int write_file(struct unpacking *unpacking, struct path *path, uint64_t size)
{
    char *slash = strrchr(path->text, '/');
    *slash = '\0';
    int result = folder_make(path->text, unpacking->error);
    *slash = '/';
    if (result)
        return -1;
    int fd = file_create(path->text, unpacking->error);
    if (fd < 0)
        return -1;
    for (uint64_t left = size, length; left && !result; left -= length) {
        length = MIN(left, PIECE_BYTES);
        result = take(unpacking, unpacking->piece, length);
        if (!result && write_all(fd, unpacking->piece, length))
            result = error_errno(unpacking->error, "cannot write %s (TMPDIR chooses the place)", path->text);
    }
    if (close(fd) && !result)
        result = error_errno(unpacking->error, "cannot write %s", path->text);
    if (result)
        return -1;
    return take(unpacking, unpacking->piece, tar_padding(size));
}

static int read_member(struct unpacking *unpacking, const struct tar_header *header)
{
    uint64_t size, checksum;
    if (!parse_octal(header->checksum, sizeof header->checksum, &checksum) || checksum != tar_checksum(header) ||
        !parse_octal(header->size, sizeof header->size, &size))
        return error_set(unpacking->error, "not a tar archive, or a damaged one");
    if (header->type == TAR_LONG_NAME || header->type == TAR_EXTENDED || header->type == TAR_GLOBAL)
        return read_preamble(unpacking, header->type, size);

    struct path name = unpacking->long_name, path;
    *unpacking->long_name.text = '\0';
    /* GNU's own format, whose magic ends in a space, has other things where the prefix is. */
    int prefix_length = header->magic[5] ? 0 : (int)strnlen(header->prefix, sizeof header->prefix);
    if (!*name.text)
        snprintf(name.text, sizeof name.text, "%.*s%s%.*s", prefix_length, header->prefix, prefix_length ? "/" : "",
                 (int)sizeof header->name, header->name);
    if (check_name(name.text, unpacking->error) ||
        path_format(&path, unpacking->error, "%s/%s", unpacking->scratch, name.text))
        return -1;
    if (header->type == TAR_FOLDER)
        return folder_make(path.text, unpacking->error);
    if (header->type != TAR_FILE && header->type != '\0')
        return error_set(unpacking->error, "the member %.200s is a link or a special file", name.text);
    return write_file(unpacking, &path, size);
}

static int read_members(struct unpacking *unpacking, uint64_t most_members)
{
    static const struct tar_header end;
    for (uint64_t members = 0;; members++) {
        struct tar_header header;
        if (take(unpacking, &header, sizeof header))
            return -1;
        if (memcmp(&header, &end, sizeof end) == 0)
            break;
        if (members == most_members)
            return error_set(unpacking->error, "more than the %" PRIu64 " members allowed for its size", most_members);
        if (read_member(unpacking, &header))
            return -1;
    }
    /* The checksum of everything comes last. */
    ssize_t got;
    while ((got = inflow_read(unpacking->inflow, unpacking->piece, PIECE_BYTES, unpacking->error)) > 0)
        continue;
    return (int)got;
}

static int unpack_file(int fd, const char *scratch, struct progress *progress, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status))
        return error_errno(error, "cannot read");
    struct unpacking *unpacking = calloc(1, sizeof *unpacking);
    struct inflow *inflow = inflow_open(fd, PACK_ALLOWANCE_BYTES);
    int result;
    if (unpacking && inflow) {
        *unpacking = (struct unpacking){.inflow = inflow, .scratch = scratch, .progress = progress, .error = error};
        result = read_members(unpacking, MEMBER_ALLOWANCE + status.st_size / BYTES_PER_MEMBER);
    } else {
        result = error_no_memory(error);
    }
    inflow_close(inflow);
    free(unpacking);
    return result;
}

static int find_only_capture(struct unpacked *unpacked, struct error *error)
{
    struct listing found;
    if (captures_find(unpacked->scratch.path.text, &found, error))
        return error_set(error, "there is no capture in it");
    int result;
    if (found.count == 1)
        result = path_format(&unpacked->capture, error, "%s", found.names[0]);
    else
        result = error_set(error, "it holds %zu captures; unpack it with tar", found.count);
    listing_free(&found);
    return result;
}

int pack_unpack(const char *pack, struct progress *progress, struct unpacked *unpacked, struct error *error)
{
    *unpacked = (struct unpacked){0};
    if (scratch_make(&unpacked->scratch))
        return error_errno(error, "%s: cannot make a folder to unpack it in (TMPDIR chooses the place)", pack);
    int fd = file_open(pack, error);
    if (fd < 0)
        return -1;
    int result = unpack_file(fd, unpacked->scratch.path.text, progress, error) || find_only_capture(unpacked, error);
    close(fd);
    if (result)
        return error_wrap(error, "%s", pack);
    return 0;
}

void unpacked_remove(struct unpacked *unpacked)
{
    scratch_remove(&unpacked->scratch);
}

void unpacked_rename(const struct unpacked *unpacked, const char *pack, struct error *error)
{
    struct error before = *error;
    if (*unpacked->capture.text && starts_with(before.text, unpacked->capture.text))
        error_write(error, 0, "%s%s", pack, before.text + strlen(unpacked->capture.text));
}
