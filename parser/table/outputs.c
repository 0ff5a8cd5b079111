#include "parser/table/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAGING_NAME ".npuprof-partial"

/* Waits for another export to the same folder. Some network file systems have no locks: there, the last one wins. */
static int lock_folder(struct outputs *outputs, bool *locked)
{
    outputs->lock = open(outputs->folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (outputs->lock < 0)
        return error_errno(outputs->error, "%s", outputs->folder.text);
    while (flock(outputs->lock, LOCK_EX)) {
        if (errno != EINTR)
            return 0;
        if (progress_cancelled(outputs->progress))
            return error_set(outputs->error, "interrupted");
    }
    *locked = true;
    return 0;
}

int outputs_open(struct outputs *outputs, const char *folder)
{
    struct error *error = outputs->error;
    struct path staging;
    bool locked = false;
    outputs->lock = -1;
    if (path_format(&outputs->folder, error, "%s", folder) || folder_make(folder, error) ||
        lock_folder(outputs, &locked))
        return -1;
    /* Under the lock, whatever has this name was left by an export that was killed. Without it, the name is ours. */
    char owner[NUMBER_BYTES] = "";
    if (!locked)
        snprintf(owner, sizeof owner, "%d", getpid());
    if (path_format(&staging, error, "%s/" STAGING_NAME "%s", folder, owner) || folder_remove(staging.text, error))
        return -1;
    temporary_hold();
    if (mkdir(staging.text, S_IRWXU)) {
        temporary_release();
        return error_errno(error, "cannot write to %s", folder);
    }
    outputs->staging = staging;
    return 0;
}

int outputs_open_inside(struct outputs *outputs, const char *folder, const char *input)
{
    struct stat status;
    if (lstat(folder, &status) == 0 && S_ISLNK(status.st_mode))
        return error_set(outputs->error, "%s: is a symbolic link, and is not followed; name the output folder with -o",
                         folder);
    if (!outputs_open(outputs, folder))
        return 0;
    if (errno == EACCES || errno == EROFS || errno == EPERM)
        return error_set(outputs->error, "%s: the capture is read-only; name an output folder with -o", input);
    return -1;
}

static int staged_path(const struct outputs *outputs, const char *name, struct path *path)
{
    return path_format(path, outputs->error, "%s/%s", outputs->staging.text, path_name(name));
}

int outputs_stage(struct outputs *outputs, const char *name, struct path *path)
{
    const char *copy = store_printf(outputs->store, "%s", name);
    if (!copy || array_add(outputs->store, &outputs->names, copy))
        return error_no_memory(outputs->error);
    return staged_path(outputs, name, path);
}

int outputs_create(struct outputs *outputs, const char *name)
{
    struct path path;
    if (outputs_stage(outputs, name, &path))
        return -1;
    return file_create(path.text, outputs->error);
}

int outputs_failure(const struct outputs *outputs, const char *name)
{
    return error_errno(outputs->error, "cannot write %s/%s", outputs->folder.text, name);
}

static bool is_new(const struct outputs *outputs, const char *name)
{
    array_each(each, &outputs->names)
        if (strcmp(*each, name) == 0)
            return true;
    return false;
}

static int remove_outdated(struct outputs *outputs, bool (*outdated)(void *context, const char *name), void *context)
{
    struct listing listing;
    if (folder_list(outputs->folder.text, &listing, outputs->error))
        return -1;
    int result = 0;
    for (size_t i = 0; i < listing.count && !result; i++)
        if (outdated(context, listing.names[i]) && !is_new(outputs, listing.names[i]) &&
            unlinkat(outputs->lock, listing.names[i], 0) && errno != ENOENT && errno != EISDIR)
            result =
                error_errno(outputs->error, "cannot remove the earlier %s/%s", outputs->folder.text, listing.names[i]);
    listing_free(&listing);
    return result;
}

/*
 * The name never lacks a whole file, whenever the process is killed. A plain rename would do that too, but over a file
 * it makes ext4 write the new one to disk first, which takes longer than the export. So the two are exchanged, and the
 * earlier one goes with the staging folder.
 */
static int give_name(const struct outputs *outputs, const char *staged, const char *name)
{
    struct stat earlier;
    if (fstatat(outputs->lock, name, &earlier, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(earlier.st_mode) &&
        syscall(SYS_renameat2, AT_FDCWD, staged, outputs->lock, name, RENAME_EXCHANGE) == 0)
        return 0;
    return renameat(AT_FDCWD, staged, outputs->lock, name);
}

int outputs_commit(struct outputs *outputs, bool (*outdated)(void *context, const char *name), void *context)
{
    if (store_failure(outputs->store, outputs->error))
        return -1;
    if (progress_cancelled(outputs->progress))
        return error_set(outputs->error, "interrupted");
    array_each(name, &outputs->names) {
        struct path staged;
        if (staged_path(outputs, *name, &staged) || give_name(outputs, staged.text, *name))
            return outputs_failure(outputs, *name);
    }
    return outdated ? remove_outdated(outputs, outdated, context) : 0;
}

void outputs_close(struct outputs *outputs)
{
    struct error ignored;
    progress_end(outputs->progress);
    if (*outputs->staging.text) {
        folder_remove(outputs->staging.text, &ignored);
        temporary_release();
    }
    if (*outputs->folder.text && outputs->lock >= 0)
        close(outputs->lock);
    *outputs->staging.text = '\0';
    outputs->lock = -1;
}

int outputs_write_bytes(struct outputs *outputs, const char *name, const void *bytes, size_t length)
{
    int fd = outputs_create(outputs, name);
    if (fd < 0)
        return -1;
    int result = write_all(fd, bytes, length);
    if (close(fd) || result)
        return outputs_failure(outputs, name);
    return 0;
}

int outputs_print(struct outputs *outputs, const char *name, int (*print)(FILE *stream, const void *context),
                  const void *context)
{
    int fd = outputs_create(outputs, name);
    if (fd < 0)
        return -1;
    FILE *stream = fdopen(fd, "w");
    if (!stream) {
        close(fd);
        return error_no_memory(outputs->error);
    }
    int result = print(stream, context);
    bool is_cut = ferror(stream);
    if (fclose(stream) || is_cut)
        return outputs_failure(outputs, name);
    if (result)
        return error_no_memory(outputs->error);
    return 0;
}

const struct string *outputs_escaped(struct outputs *outputs, enum escape escape)
{
    if (!outputs->escaped[escape])
        outputs->escaped[escape] = escape_all(outputs->strings, escape);
    if (!outputs->escaped[escape])
        error_no_memory(outputs->error);
    return outputs->escaped[escape];
}
