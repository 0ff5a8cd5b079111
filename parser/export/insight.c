#include "parser/export/insight.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "parser/capture/find.h"
#include "parser/capture/names.h"
#include "parser/export/step_times.h"

int insight_write_totals(struct outputs *outputs, const struct model *model)
{
    struct database *database = database_open(outputs, INSIGHT_TOTALS);
    if (!database)
        return -1;
    if (!torch_add_step_times(database, model))
        return database_close(database, outputs->error);
    database_close(database, outputs->error);
    return error_no_memory(outputs->error);
}

/* Whatever else has the folder's name is the user's: a file, a link, or a capture. */
static bool is_someone_elses(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && (!S_ISDIR(status.st_mode) || is_capture_folder(path));
}

static int remove_entry(const char *folder, const char *name, struct error *error)
{
    struct path path;
    uint32_t device;
    if (path_format(&path, error, "%s/%s", folder, name))
        return -1;
    if (parse_device_folder(name, &device))
        rmdir(path.text); /* it stays unless it is empty */
    bool is_database = strcmp(name, INSIGHT_TOTALS) == 0 || (starts_with(name, "msprof_") && ends_with(name, ".db"));
    if (is_database && unlink(path.text))
        return error_errno(error, "cannot remove the earlier %s", path.text);
    return 0;
}

int insight_folder_remove(const char *folder, struct error *error)
{
    struct path path;
    struct listing listing;
    if (path_format(&path, error, "%s/" INSIGHT_FOLDER, folder))
        return -1;
    if (!is_folder(path.text) || is_someone_elses(path.text))
        return 0;
    if (folder_list(path.text, &listing, error))
        return -1;
    int result = 0;
    for (size_t i = 0; i < listing.count && !result; i++)
        result = remove_entry(path.text, listing.names[i], error);
    listing_free(&listing);
    rmdir(path.text);
    return result;
}

static int make_device_folders(const struct model *model, const char *folder, struct error *error)
{
    array_each(device, &model->devices) {
        struct path path;
        if (path_format(&path, error, "%s/device_%u", folder, device->id) || folder_make(path.text, error))
            return -1;
    }
    return 0;
}

static int fill_folder(struct outputs *outputs, const struct model *model, const char *original, const char *database)
{
    struct path staged;
    if (insight_write_totals(outputs, model) || outputs_stage(outputs, database, &staged))
        return -1;
    if (link(original, staged.text) == 0)
        return make_device_folders(model, outputs->folder.text, outputs->error) || outputs_commit(outputs, NULL, NULL);
    /* A file system without hard links does without this folder. The export itself is whole. */
    if (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS)
        return 0;
    return outputs_failure(outputs, database);
}

int insight_folder_write(const struct model *model, const char *folder, const char *database, struct error *error)
{
    struct path path, original;
    if (path_format(&path, error, "%s/" INSIGHT_FOLDER, folder) ||
        path_format(&original, error, "%s/%s", folder, database))
        return -1;
    if (!model->devices.count || is_someone_elses(path.text))
        return 0;
    struct outputs outputs = outputs_of(model, error);
    int result = outputs_open(&outputs, path.text) || fill_folder(&outputs, model, original.text, database);
    outputs_close(&outputs);
    rmdir(path.text); /* if nothing came into it */
    return result ? -1 : 0;
}
