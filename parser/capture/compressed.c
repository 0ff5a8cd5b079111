#include "parser/capture/compressed.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "common/bytes.h"
#include "common/files.h"

enum { INPUT_BYTES = 128 << 10, LARGEST_MEASURED_SLICE = 64 << 20 };

struct inflow {
    int fd;
    ZSTD_DStream *stream;
    ZSTD_inBuffer input;
    uint64_t limit_bytes, total_bytes;
    bool inside_frame;
    char buffer[INPUT_BYTES];
};

bool is_zstd_file(const char *path)
{
    struct error ignored;
    uint32_t magic = 0;
    int fd = file_open(path, &ignored);
    if (fd < 0)
        return false;
    bool whole = read(fd, &magic, sizeof magic) == sizeof magic;
    close(fd);
    return whole && (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START);
}

struct inflow *inflow_open(int fd, uint64_t allowance_bytes)
{
    struct stat status;
    if (fstat(fd, &status))
        return NULL;
    struct inflow *inflow = malloc(sizeof *inflow);
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (!inflow || !stream) {
        ZSTD_freeDStream(stream);
        free(inflow);
        return NULL;
    }
    inflow->fd = fd;
    inflow->stream = stream;
    inflow->input = (ZSTD_inBuffer){inflow->buffer, 0, 0};
    inflow->limit_bytes = allowance_bytes + EXPANSION_LIMIT * (uint64_t)status.st_size;
    inflow->total_bytes = 0;
    inflow->inside_frame = false;
    return inflow;
}

void inflow_close(struct inflow *inflow)
{
    if (inflow)
        ZSTD_freeDStream(inflow->stream);
    free(inflow);
}

ssize_t inflow_read(struct inflow *inflow, void *bytes, size_t room, struct error *error)
{
    ZSTD_outBuffer output = {bytes, room, 0};
    for (;;) {
        size_t consumed = inflow->input.pos, wanted = ZSTD_decompressStream(inflow->stream, &output, &inflow->input);
        if (ZSTD_isError(wanted))
            return error_set(error, "bad zstd data: %s", ZSTD_getErrorName(wanted));
        if (output.pos || inflow->input.pos > consumed)
            inflow->inside_frame = wanted != 0;
        inflow->total_bytes += output.pos;
        if (inflow->total_bytes > inflow->limit_bytes)
            return error_set(error, "it expands past the limit of %" PRIu64 " bytes for its size", inflow->limit_bytes);
        if (output.pos || !room)
            return (ssize_t)output.pos;
        if (inflow->input.pos < inflow->input.size)
            continue;
        ssize_t got = read(inflow->fd, inflow->buffer, sizeof inflow->buffer);
        if (got < 0 && errno != EINTR)
            return error_errno(error, "cannot read");
        if (got == 0 && inflow->inside_frame)
            return error_set(error, "the zstd data is cut short");
        if (got == 0)
            return 0;
        inflow->input = (ZSTD_inBuffer){inflow->buffer, MAX(got, 0), 0};
    }
}

uint64_t expanded_slice_bytes(const char *path)
{
    struct text file = {0};
    struct error ignored;
    uint64_t total = 0;
    file_read(path, LARGEST_MEASURED_SLICE, &file, &ignored);
    for (size_t at = 0, frame_bytes; at < file.length; at += frame_bytes) {
        unsigned long long declared = ZSTD_getFrameContentSize(file.bytes + at, file.length - at);
        frame_bytes = ZSTD_findFrameCompressedSize(file.bytes + at, file.length - at);
        if (ZSTD_isError(frame_bytes))
            frame_bytes = file.length - at;
        total += declared <= SLICE_ALLOWANCE_BYTES ? declared : frame_bytes;
    }
    total = MIN(total, SLICE_ALLOWANCE_BYTES + EXPANSION_LIMIT * (uint64_t)file.length);
    text_free(&file);
    return total;
}
