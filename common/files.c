#include "common/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/bytes.h"

int path_format(struct path *path, struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path->text, sizeof path->text, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof path->text)
        return error_set(error, "%.200s...: the path is too long", path->text);
    return 0;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

int file_open(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_errno(error, "%s", path);
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    close(fd);
    return error_set(error, "%s: not a regular file", path);
}

static int read_to_end(int fd, size_t limit, struct text *contents, struct error *error)
{
    struct stat status;
    bool is_too_large = fstat(fd, &status) == 0 && (size_t)status.st_size > limit;
    for (size_t total = 0; total <= limit && !is_too_large;) {
        size_t room = MAX(total, 16384);
        char *end = text_reserve(contents, room);
        if (!end)
            return error_no_memory(error);
        ssize_t got = read(fd, end, room);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return error_errno(error, "cannot read");
        end[got] = '\0';
        if (got == 0)
            return 0;
        contents->length += (size_t)got;
        total += (size_t)got;
    }
    return error_set(error, "larger than the limit of %zu bytes", limit);
}

int file_read(const char *path, size_t limit, struct text *contents, struct error *error)
{
    int fd = file_open(path, error);
    if (fd < 0)
        return -1;
    int result = read_to_end(fd, limit, contents, error);
    close(fd);
    if (result)
        return error_wrap(error, "%s", path);
    return 0;
}

int file_create(const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (fd < 0)
        return error_errno(error, "cannot create %s", path);
    return fd;
}

int write_all(int fd, const void *bytes, size_t length)
{
    for (const char *rest = bytes; length;) {
        ssize_t written = write(fd, rest, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return -1;
        rest += written;
        length -= (size_t)written;
    }
    return 0;
}

int write_all_at(int fd, const void *bytes, size_t length, uint64_t offset)
{
    for (const char *rest = bytes; length;) {
        ssize_t written = pwrite(fd, rest, length, (off_t)offset);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return -1;
        rest += written;
        length -= (size_t)written;
        offset += (uint64_t)written;
    }
    return 0;
}

int file_partial_path(const char *path, struct path *partial, struct error *error)
{
    /* The leading dot keeps it from beginning like a slice or a side file, which would stop the vendor's parser. */
    const char *name = path_name(path);
    return path_format(partial, error, "%.*s.%.200s.npuprof-%ld", (int)(name - path), path, name, syscall(SYS_gettid));
}

int file_replace(const char *path, const void *bytes, size_t length, struct error *error)
{
    struct path temporary;
    if (file_partial_path(path, &temporary, error))
        return -1;
    unlink(temporary.text);
    int fd = open(temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (fd < 0)
        return error_errno(error, "cannot write %s", path);
    int result = write_all(fd, bytes, length);
    if (close(fd) || result || rename(temporary.text, path)) {
        result = error_errno(error, "cannot write %s", path);
        unlink(temporary.text);
    }
    return result;
}

int folder_make(const char *path, struct error *error)
{
    struct path prefix;
    if (!*path)
        return error_set(error, "the folder name is empty");
    if (is_folder(path))
        return 0;
    if (path_format(&prefix, error, "%s/", path))
        return -1;
    for (char *slash = strchr(prefix.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!is_folder(prefix.text) && mkdir(prefix.text, FOLDER_MODE) && !(errno == EEXIST && is_folder(prefix.text)))
            return error_errno(error, "cannot create folder %s", prefix.text);
        *slash = '/';
    }
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path) && errno != ENOENT;
}

int folder_remove(const char *path, struct error *error)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) && errno != ENOENT)
        return error_errno(error, "cannot remove %s", path);
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int read_names(DIR *folder, struct listing *listing)
{
    size_t capacity = 0;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno ? -1 : 0;
        if (entry->d_name[0] == '.')
            continue;
        if (listing->count == capacity) {
            capacity = capacity * 2 + 32;
            char **names = realloc(listing->names, capacity * sizeof *names);
            if (!names)
                return -1;
            listing->names = names;
        }
        listing->names[listing->count] = strdup(entry->d_name);
        if (!listing->names[listing->count])
            return -1;
        listing->count++;
    }
}

int folder_list(const char *path, struct listing *listing, struct error *error)
{
    *listing = (struct listing){0};
    DIR *folder = opendir(path);
    if (!folder)
        return error_errno(error, "%s", path);
    int result = read_names(folder, listing);
    if (result)
        error_errno(error, "%s", path);
    closedir(folder);
    if (result)
        listing_free(listing);
    else if (listing->count)
        qsort(listing->names, listing->count, sizeof *listing->names, compare_names);
    return result;
}

void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->names[i]);
    free(listing->names);
    *listing = (struct listing){0};
}
