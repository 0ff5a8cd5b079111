/*
 * The self-contained npuprof carries the collector inside it. A library can only be preloaded from a file, so this
 * stands in for tools/cli/prefix.c and makes a small installation in the user's cache.
 */
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/bytes.h"
#include "npuprof/version.h"
#include "tools/cli/prefix.h"

__asm__(".pushsection .rodata\n"
        "collector_start: .incbin \"" COLLECTOR_FILE "\"\n"
        "collector_end:\n"
        ".popsection");
extern const unsigned char collector_start[] __attribute__((visibility("hidden"))),
    collector_end[] __attribute__((visibility("hidden")));

static size_t collector_bytes(void)
{
    return (uintptr_t)collector_end - (uintptr_t)collector_start;
}

static int name_prefix(struct path *prefix, struct error *error)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    /* The checksum keeps apart two builds of one version. */
    unsigned long checksum = libdeflate_crc32(0, collector_start, collector_bytes());
    if (cache && *cache == '/')
        return path_format(prefix, error, "%s/npuprof/" NPUPROF_VERSION "-%08lx", cache, checksum);
    if (!home || *home != '/')
        return error_set(error, "HOME is not set");
    return path_format(prefix, error, "%s/.cache/npuprof/" NPUPROF_VERSION "-%08lx", home, checksum);
}

static int make_place(const struct path *prefix, const char *folder, const char *name, struct path *place,
                      struct error *error)
{
    if (path_format(place, error, "%s/%s", prefix->text, folder) || folder_make(place->text, error))
        return -1;
    return path_format(place, error, "%s/%s/%s", prefix->text, folder, name);
}

static int unpack_collector(const char *path, struct error *error)
{
    struct text found = {0};
    bool is_there = !file_read(path, collector_bytes(), &found, error) && found.length == collector_bytes() &&
                    memcmp(found.bytes, collector_start, found.length) == 0;
    text_free(&found);
    if (!is_there && file_replace(path, collector_start, collector_bytes(), error))
        return -1;
    struct statvfs mount;
    if (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOEXEC)
        return error_set(error, "%s is mounted noexec", path);
    return 0;
}

/* The collector exports with the program at ../bin/npuprof. Ranks that start together all come here. */
static int link_program(const char *path, struct error *error)
{
    struct path self, linked, temporary;
    if (!realpath("/proc/self/exe", self.text))
        return error_errno(error, "cannot find this program's own file");
    if (realpath(path, linked.text) && strcmp(linked.text, self.text) == 0)
        return 0;
    if (path_format(&temporary, error, "%s.%d", path, getpid()))
        return -1;
    unlink(temporary.text);
    if (symlink(self.text, temporary.text) || rename(temporary.text, path))
        return error_errno(error, "%s", path);
    return 0;
}

int find_collector(struct path *library, struct error *error)
{
    struct path prefix, program;
    if (name_prefix(&prefix, error) || make_place(&prefix, "lib", COLLECTOR_LIBRARY, library, error) ||
        unpack_collector(library->text, error) || make_place(&prefix, "bin", "npuprof", &program, error) ||
        link_program(program.text, error))
        return error_wrap(error, "cannot unpack the collector (set XDG_CACHE_HOME to a folder for it)");
    return 0;
}
