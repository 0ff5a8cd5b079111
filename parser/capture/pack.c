/* Writing a packed capture. */
#include "parser/capture/packed.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "common/bytes.h"
#include "parser/capture/compressed.h"
#include "parser/capture/find.h"
#include "parser/capture/tar.h"

enum { ZSTD_LEVEL = 3, PIECE_BYTES = 256 << 10, DEEPEST_FOLDER = 2 };
/* The year 2000: tar complains of times that are much earlier. */
enum { FIXED_TIME = 946684800 };
#define LARGEST_MEMBER 077777777777

struct packing {
    int fd;
    const char *pack;
    ZSTD_CCtx *compressor;
    struct progress *progress;
    struct pack_totals *totals;
    struct error *error;
    char input[PIECE_BYTES], output[PIECE_BYTES];
};

static int emit(struct packing *packing, const void *bytes, size_t length, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer input = {bytes, length, 0};
    for (size_t unflushed = 1; input.pos < length || (directive == ZSTD_e_end && unflushed);) {
        ZSTD_outBuffer output = {packing->output, sizeof packing->output, 0};
        unflushed = ZSTD_compressStream2(packing->compressor, &output, &input, directive);
        if (ZSTD_isError(unflushed))
            return error_set(packing->error, "cannot compress: %s", ZSTD_getErrorName(unflushed));
        if (write_all(packing->fd, output.dst, output.pos))
            return error_errno(packing->error, "cannot write %s", packing->pack);
        packing->totals->packed_bytes += output.pos;
    }
    if (progress_cancelled(packing->progress))
        return error_set(packing->error, "%s: interrupted", packing->pack);
    return 0;
}

static int emit_header(struct packing *packing, const char *member, char type, uint64_t size)
{
    struct tar_header header = {
        .type = type, .magic = "ustar", .version = {'0', '0'}, .user = "0000000", .group = "0000000"};
    const char *name = path_name(member);
    size_t prefix_length = name > member ? name - member - 1 : 0;
    if (strlen(name) > sizeof header.name || prefix_length > sizeof header.prefix || size > LARGEST_MEMBER)
        return error_set(packing->error, "%s: its name is too long or it is too large for a packed capture", member);
    memcpy(header.name, name, strlen(name));
    memcpy(header.prefix, member, prefix_length);
    snprintf(header.mode, sizeof header.mode, "%07o", type == TAR_FOLDER ? FOLDER_MODE : FILE_MODE);
    snprintf(header.size, sizeof header.size, "%011" PRIo64, size);
    snprintf(header.time, sizeof header.time, "%011o", FIXED_TIME);
    snprintf(header.checksum, sizeof header.checksum, "%06o", tar_checksum(&header) & 0777777);
    return emit(packing, &header, sizeof header, ZSTD_e_continue);
}

/* A slice that is still being written is packed as far as it went. */
static int emit_contents(struct packing *packing, int fd, const char *path, const char *member)
{
    static const char zeros[TAR_BLOCK_BYTES];
    struct stat status;
    if (fstat(fd, &status))
        return error_errno(packing->error, "%s", path);
    if (emit_header(packing, member, TAR_FILE, status.st_size))
        return -1;
    for (uint64_t left = status.st_size; left;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, packing->input, MIN(left, sizeof packing->input)));
        if (got < 0)
            return error_errno(packing->error, "cannot read %s", path);
        if (got == 0)
            return error_set(packing->error, "%s: it shrank while it was packed", path);
        if (emit(packing, packing->input, got, ZSTD_e_continue))
            return -1;
        left -= got;
    }
    packing->totals->files++;
    packing->totals->bytes += status.st_size;
    return emit(packing, zeros, tar_padding(status.st_size), ZSTD_e_continue);
}

static bool is_output(const char *name)
{
    return starts_with(name, "mindstudio_profiler_") || starts_with(name, "msprof_") || strcmp(name, "sqlite") == 0 ||
           strcmp(name, "analyze") == 0 || strcmp(name, "profiler") == 0 || ends_with(name, ".complete") ||
           ends_with(name, PACK_SUFFIX);
}

/* A pipe, or a link to nothing or to some other folder. In the place of a capture's data, such a thing is an error. */
static bool is_stray(const char *path)
{
    struct stat status;
    const char *name = path_name(path);
    if (is_file(path) || is_capture_part(name) || strstr(name, ".slice_"))
        return false;
    if (lstat(path, &status))
        return errno == ENOENT;
    return !S_ISDIR(status.st_mode);
}

static int emit_tree(struct packing *packing, const char *path, const char *member, int depth)
{
    if (depth && is_stray(path))
        return 0;
    if (!is_folder(path)) {
        int fd = file_open(path, packing->error);
        if (fd < 0)
            return -1;
        int result = emit_contents(packing, fd, path, member);
        close(fd);
        return result;
    }
    struct listing listing;
    if (depth > DEEPEST_FOLDER)
        return 0;
    if (emit_header(packing, member, TAR_FOLDER, 0) || folder_list(path, &listing, packing->error))
        return -1;
    int result = 0;
    for (size_t i = 0; i < listing.count && !result; i++) {
        struct path child, child_member;
        const char *name = listing.names[i];
        result = !is_output(name) && (path_format(&child, packing->error, "%s/%s", path, name) ||
                                      path_format(&child_member, packing->error, "%s/%s", member, name) ||
                                      emit_tree(packing, child.text, child_member.text, depth + 1));
    }
    listing_free(&listing);
    return -result;
}

static int emit_capture(struct packing *packing, const char *capture)
{
    static const char end[2 * TAR_BLOCK_BYTES];
    struct path real;
    if (!realpath(capture, real.text))
        return error_errno(packing->error, "%s", capture);
    const char *name = path_name(real.text);
    bool fits = *name && *name != '.' && strlen(name) <= sizeof((struct tar_header){0}.name);
    ZSTD_CCtx_setParameter(packing->compressor, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(packing->compressor, ZSTD_c_checksumFlag, 1);
    if (emit_tree(packing, capture, fits ? name : "PROF", 0))
        return -1;
    return emit(packing, end, sizeof end, ZSTD_e_end);
}

int pack_write(const char *capture, const char *pack, struct progress *progress, struct pack_totals *totals,
               struct error *error)
{
    struct stat status;
    struct path temporary;
    if (lstat(pack, &status) == 0 && !(S_ISREG(status.st_mode) && (!status.st_size || is_zstd_file(pack))))
        return error_set(error, "%s exists and is not a packed capture, so it is not replaced", pack);
    if (file_partial_path(pack, &temporary, error))
        return -1;
    temporary_sweep_beside(pack);
    unlink(temporary.text);
    int fd = open(temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (fd < 0)
        return error_errno(error, "cannot write %s", pack);
    *totals = (struct pack_totals){0};
    struct packing *packing = malloc(sizeof *packing);
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    int result;
    if (packing && compressor) {
        *packing = (struct packing){
            .fd = fd, .pack = pack, .compressor = compressor, .progress = progress, .totals = totals, .error = error};
        result = emit_capture(packing, capture);
    } else {
        result = error_no_memory(error);
    }
    if ((close(fd) || (!result && rename(temporary.text, pack))) && !result)
        result = error_errno(error, "cannot write %s", pack);
    if (result)
        unlink(temporary.text);
    ZSTD_freeCCtx(compressor);
    free(packing);
    return result;
}
