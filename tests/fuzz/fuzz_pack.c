/*
 * Unpacks the input, which is either zstd data or a tar archive that is compressed here after its checksums are mended.
 * The linker passes the calls that create files through this file, which fails before one leaves the scratch folder.
 */
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#include "parser/capture/compressed.h"
#include "parser/capture/packed.h"
#include "parser/capture/tar.h"
#include "tests/fuzz/fuzz.h"

int __real_file_create(const char *path, struct error *error), __wrap_file_create(const char *, struct error *);
int __real_folder_make(const char *path, struct error *error), __wrap_folder_make(const char *, struct error *);

static struct unpacked unpacked;

static const char *inside(const char *path)
{
    REQUIRE(*unpacked.scratch.path.text && starts_with(path, unpacked.scratch.path.text) && !strstr(path, "/../") &&
                !ends_with(path, "/.."),
            "%s is outside the pack", path);
    return path;
}

int __wrap_file_create(const char *path, struct error *error)
{
    return __real_file_create(inside(path), error);
}

int __wrap_folder_make(const char *path, struct error *error)
{
    return __real_folder_make(inside(path), error);
}

static void write_pack(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write %s", path);
}

static void write_archive(const char *path, const uint8_t *data, size_t size)
{
    size_t room = ZSTD_compressBound(size);
    char *tar = malloc(size + room), *packed = tar + size;
    REQUIRE(tar, "out of memory");
    memcpy(tar, data, size);
    for (struct tar_header *header = (void *)tar; (char *)(header + 1) <= tar + size; header++)
        if (memcmp(header->magic, "ustar", strlen("ustar")) == 0)
            snprintf(header->checksum, sizeof header->checksum, "%06o", (unsigned)tar_checksum(header) & 0777777);
    write_pack(path, packed, ZSTD_compress(packed, room, tar, size, -5));
    free(tar);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct path pack = scratch_path("pack.tar.zst");
    struct error error = {""};
    if (size >= sizeof(uint32_t) && load_u32(data, 0) == ZSTD_MAGICNUMBER)
        write_pack(pack.text, data, size);
    else
        write_archive(pack.text, data, size);
    REQUIRE(expanded_slice_bytes(pack.text) <= SLICE_ALLOWANCE_BYTES + EXPANSION_LIMIT * ZSTD_compressBound(size),
            "the planned size is past the limit");
    if (pack_unpack(pack.text, NULL, &unpacked, &error))
        REQUIRE(strstr(error.text, pack.text), "refused with '%s', which does not name the pack", error.text);
    struct path folder = unpacked.scratch.path;
    unpacked_remove(&unpacked);
    REQUIRE(!is_folder(folder.text), "%s was left behind", folder.text);
    return 0;
}
