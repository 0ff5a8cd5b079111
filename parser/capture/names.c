#include "parser/capture/names.h"

#include <stdio.h>

#include "common/bytes.h"
#include "common/layout.h"
#include "common/store.h"
#include "common/text.h"

/* Removes a last part ".<number>". */
static bool cut_number(char *stem, uint64_t *number)
{
    char *dot = strrchr(stem, '.');
    if (!dot || !parse_u64(dot + 1, number))
        return false;
    *dot = '\0';
    return true;
}

static bool cut_suffix(char *stem, const char *suffix)
{
    if (!ends_with(stem, suffix))
        return false;
    stem[strlen(stem) - strlen(suffix)] = '\0';
    return true;
}

/* Maps the names of CANN before release 5, and of MindSpore 1.x, to today's. */
static void respell(struct slice_name *parsed)
{
    static const struct {
        const char *old, *new;
    } prefixes[] = {
        {"hwts.log.data", "hwts.data"},
        {"DATA_PREPROCESS.dev.", "DATA_PREPROCESS."},
        {"DATA_PREPROCESS.host.", "DATA_PREPROCESS."},
        {"Framework.host.", "Framework."},
        {"Framework.vm_", "Framework.vm."},
    };
    uint64_t channel;
    if (cut_suffix(parsed->stem, ".dev.profiler_default_tag") || cut_suffix(parsed->stem, ".host.profiler_default_tag"))
        cut_number(parsed->stem, &channel);
    if (strcmp(parsed->stem, "training_trace") == 0)
        snprintf(parsed->stem, sizeof parsed->stem, "training_trace.data");
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (!starts_with(parsed->stem, prefixes[i].old))
            continue;
        const char *rest = parsed->stem + strlen(prefixes[i].old);
        size_t length = strlen(prefixes[i].new);
        memmove(parsed->stem + length, rest, strlen(rest) + 1);
        memcpy(parsed->stem, prefixes[i].new, length);
    }
}

bool parse_slice_name(const char *name, struct slice_name *parsed)
{
    static const char mark[] = ".slice_";
    const char *slice = strstr(name, mark);
    if (!slice || slice == name)
        return false;
    const char *end = slice + strlen(mark);
    if (!scan_u64(&end, &parsed->number) || (*end && strcmp(end, ZSTD_SUFFIX) != 0))
        return false;
    snprintf(parsed->stem, sizeof parsed->stem, "%.*s", (int)(slice - name), name);
    const char *dot = strrchr(parsed->stem, '.');
    uint64_t device = NO_INDEX;
    if (dot && parse_u64(dot + 1, &device) && device < DEVICE_ID_LIMIT)
        cut_number(parsed->stem, &device);
    else
        device = NO_INDEX;
    parsed->device = (uint32_t)device;
    respell(parsed);
    return true;
}

bool parse_device_folder(const char *name, uint32_t *device)
{
    uint64_t id;
    if (!starts_with(name, "device_") || !parse_u64(name + strlen("device_"), &id) || id >= DEVICE_ID_LIMIT)
        return false;
    *device = (uint32_t)id;
    return true;
}

bool is_marker_name(const char *name)
{
    static const char *const endings[] = {".done", ".complete", ".zip", ".join", "Thumbs.db", "desktop.ini"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(name, endings[i]))
            return true;
    return false;
}
