#include "common/cann.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/bytes.h"

enum { VERSION_FILE_LIMIT_BYTES = 64 << 10 };

static int copy_if_profapi(struct dl_phdr_info *library, size_t size, void *found)
{
    (void)size;
    struct error ignored;
    if (strcmp(path_name(library->dlpi_name), PROFAPI_LIBRARY) != 0)
        return 0;
    return path_format(found, &ignored, "%s", library->dlpi_name) == 0;
}

/* Looks in `subfolder` of each folder of a list that is joined by colons. */
static bool find_in_folders(const char *folders, const char *subfolder, struct path *found)
{
    while (folders && *folders) {
        struct error ignored;
        int length = strcspn(folders, ":");
        if (length && path_format(found, &ignored, "%.*s/%s/" PROFAPI_LIBRARY, length, folders, subfolder) == 0 &&
            is_file(found->text))
            return true;
        folders += length;
        folders += strspn(folders, ":");
    }
    return false;
}

static bool find_library(struct path *found)
{
    return dl_iterate_phdr(copy_if_profapi, found) || find_in_folders(getenv("LD_LIBRARY_PATH"), ".", found) ||
           find_in_folders(getenv("ASCEND_HOME_PATH"), "lib64", found) ||
           find_in_folders("/usr/local/Ascend/cann:/usr/local/Ascend/ascend-toolkit/latest", "lib64", found);
}

/* The file has a line such as Version=8.5.0. The toolkit's own file spells the key in lower case. */
static void read_version(struct cann *cann, const char *path)
{
    static const char key[] = "version=";
    struct text contents = {0};
    struct error ignored;
    if (file_read(path, VERSION_FILE_LIMIT_BYTES, &contents, &ignored) == 0) {
        for (char *rest = contents.bytes; rest && !*cann->version;) {
            const char *line = strsep(&rest, "\r\n");
            if (strncasecmp(line, key, strlen(key)) == 0)
                snprintf(cann->version, sizeof cann->version, "%s", line + strlen(key));
        }
    }
    make_printable(cann->version);
    text_free(&contents);
}

bool cann_find(struct cann *cann)
{
    /*
     * Seen from the libraries, which are in ROOT/lib64 or ROOT/ARCH-linux/lib64. ACL itself reads share/info, which
     * came with 8.5. The runtime's file of earlier releases has an internal number, so the toolkit's comes before it.
     */
    static const char *const version_files[] = {
        "../share/info/runtime/version.info", "../../share/info/runtime/version.info",
        "../ascend_toolkit_install.info",     "../runtime/version.info",
        "../../runtime/version.info",
    };
    struct path found;
    *cann = (struct cann){0};
    if (!find_library(&found) || !realpath(found.text, cann->library.text)) {
        cann->library.text[0] = '\0';
        return false;
    }
    int folder_length = (int)(path_name(cann->library.text) - cann->library.text);
    for (size_t i = 0; i < COUNT_OF(version_files) && !*cann->version; i++) {
        struct error ignored;
        if (path_format(&found, &ignored, "%.*s%s", folder_length, cann->library.text, version_files[i]) == 0)
            read_version(cann, found.text);
    }
    return true;
}
