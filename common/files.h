/* Paths, folders and whole files. Every error names the path. */
#ifndef COMMON_FILES_H
#define COMMON_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"
#include "common/text.h"

/* Captures and outputs name a user's models and hosts, so other users cannot read them. */
enum { FOLDER_MODE = 0750, FILE_MODE = 0640 };

struct path {
    char text[PATH_MAX];
};

int path_format(struct path *path, struct error *error, const char *format, ...) PRINTF_LIKE(3);
const char *path_name(const char *path);

/* Both follow symbolic links. */
bool is_folder(const char *path);
bool is_file(const char *path);

/* Opens a regular file for reading, and refuses a pipe or a device without waiting on it. Returns the descriptor. */
int file_open(const char *path, struct error *error);
/* Appends a regular file to `contents`. One larger than `limit` bytes is refused. */
int file_read(const char *path, size_t limit, struct text *contents, struct error *error);
/* Creates a file that must not exist yet, so no symbolic link is followed. Returns the descriptor. */
int file_create(const char *path, struct error *error);
/* The name beside `path` under which this thread writes a new version of it. */
int file_partial_path(const char *path, struct path *partial, struct error *error);
/* Writes a file under a temporary name beside `path`, then renames it. */
int file_replace(const char *path, const void *bytes, size_t length, struct error *error);
/* Both return 0, or -1 with errno set. */
int write_all(int fd, const void *bytes, size_t length);
int write_all_at(int fd, const void *bytes, size_t length, uint64_t offset);

/* Makes the folder and its missing parents. */
int folder_make(const char *path, struct error *error);
/* Removes a folder and all below it, following no symbolic link. */
int folder_remove(const char *path, struct error *error);

/* The names in a folder in byte order, without hidden ones (which covers the `._*` files of macOS). */
struct listing {
    char **names;
    size_t count;
};
int folder_list(const char *path, struct listing *listing, struct error *error);
void listing_free(struct listing *listing);

#endif
