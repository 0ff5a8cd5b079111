/* What a user chose of a run, in the words of the command line. */
#include <inttypes.h>

#include "parser/export/page/page.h"

static void add_numbers(struct text *out, const char *flag, const struct numbers *numbers)
{
    if (numbers->count)
        text_printf(out, " --%s ", flag);
    for (size_t i = 0; i < numbers->count; i++) {
        text_printf(out, "%s%" PRIu64, i ? "," : "", numbers->at[i].first);
        if (numbers->at[i].last != numbers->at[i].first)
            text_printf(out, "-%" PRIu64, numbers->at[i].last);
    }
}

static void add_count(struct text *out, const char *flag, uint64_t count)
{
    if (count)
        text_printf(out, " --%s %" PRIu64, flag, count);
}

static void add_time(struct text *out, const char *flag, int64_t ns)
{
    if (ns)
        text_printf(out, " --%s %.15gms", flag, (double)ns / 1e6);
}

json_t *filter_json(const struct selection *selection)
{
    if (!selection || !selection_is_set(selection))
        return json_null();
    struct text flags = {0};
    add_numbers(&flags, "device", &selection->devices);
    add_numbers(&flags, "step", &selection->steps);
    add_count(&flags, "skip-steps", selection->skipped_steps);
    add_time(&flags, "from", selection->from_ns);
    add_time(&flags, "to", selection->to_ns);
    add_numbers(&flags, "stream", &selection->streams);
    for (size_t i = 0; i < selection->name_count; i++)
        text_printf(&flags, " --name %.*s", PAGE_TEXT_BYTES, selection->names[i]);
    add_count(&flags, "skip-runs", selection->skipped_runs);
    json_t *text = flags.failed ? NULL : string_json(text_string(&flags), flags.length);
    text_free(&flags);
    return json_pack("{so sb}", "flags", text, "hides", (int)selection_hides(selection));
}
