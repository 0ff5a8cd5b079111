#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <libdeflate.h>
#include <sanitizer/common_interface_defs.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static struct path scratch;

void fuzz_fail(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* This reaches the log even when the target's own stderr is closed. */
    __sanitizer_report_error_summary(message);
    abort();
}

void __ubsan_on_report(void);
void __ubsan_get_current_report_data(const char **kind, const char **message, const char **file, unsigned *line,
                                     unsigned *column, char **address);

/* The end of an empty array is NULL + 0. Only clang's UBSan objects to that, and the next C standard defines it. */
void __ubsan_on_report(void)
{
    const char *kind, *message, *file;
    unsigned line, column;
    char *address;
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    if (strcmp(kind, "nullptr-with-offset") == 0)
        return;
    __sanitizer_print_stack_trace();
    fuzz_fail("%s:%u: %s", file, line, message);
}

static void remove_scratch(void)
{
    struct error ignored;
    folder_remove(scratch.text, &ignored);
}

struct path scratch_path(const char *name)
{
    struct error error;
    struct path path;
    if (!*scratch.text) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch.text, sizeof scratch.text, "%s/npuprof-fuzz-XXXXXX", parent ? parent : "/tmp");
        REQUIRE(mkdtemp(scratch.text), "cannot make %s", scratch.text);
        atexit(remove_scratch);
    }
    REQUIRE(!path_format(&path, &error, "%s/%s", scratch.text, name), "%s", error.text);
    return path;
}

void scratch_discard(const char *name)
{
    struct error error;
    struct path path = scratch_path(name);
    REQUIRE(!folder_remove(path.text, &error), "%s", error.text);
}

uint32_t fuzz_choice(const uint8_t *data, size_t size)
{
    return libdeflate_crc32(0, data, size);
}

void require_cause(const char *message, const uint8_t *data, size_t size)
{
    static const char words[] = "out of memory";
    REQUIRE(*message && (!strstr(message, words) || memmem(data, size, words, strlen(words))), "failed with '%s'",
            message);
}

void require_valid_json(const char *folder)
{
    struct listing listing;
    struct error error;
    REQUIRE(!folder_list(folder, &listing, &error), "%s", error.text);
    for (size_t i = 0; i < listing.count; i++) {
        struct path path;
        REQUIRE(!path_format(&path, &error, "%s/%s", folder, listing.names[i]), "%s", error.text);
        if (is_folder(path.text)) {
            require_valid_json(path.text);
        } else if (ends_with(path.text, ".json")) {
            json_error_t cause;
            json_t *root = json_load_file(path.text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &cause);
            REQUIRE(root, "%s is not JSON at byte %d: %s", path.text, cause.position, cause.text);
            json_decref(root);
        }
    }
    listing_free(&listing);
}
