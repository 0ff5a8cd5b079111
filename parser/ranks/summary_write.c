/* A profile's summary: the little that comparing ranks needs, as JSON. docs/ranks.md gives the format. */
#include <inttypes.h>

#include "parser/analysis/statistics.h"
#include "parser/ranks/job.h"
#include "parser/table/json.h"

/* Writes `before` and then the value, or null. */
static void write_text(struct text *out, const char *before, const char *text)
{
    text_add(out, before);
    if (text)
        json_write_string(out, text, SIZE_MAX);
    else
        text_add(out, "null");
}

static void write_number(struct text *out, const char *before, int64_t number)
{
    if (number == UNKNOWN)
        text_printf(out, "%snull", before);
    else
        text_printf(out, "%s%" PRId64, before, number);
}

/* Every item is followed by a comma, and the last one's is taken back. */
static void end_list(struct text *out)
{
    out->length -= out->length && out->bytes[out->length - 1] == ',';
    text_add(out, "]");
}

static void write_split(struct text *out, const char *before, struct split split)
{
    write_number(out, before, split.whole_ns);
    text_printf(out, ",%" PRId64 ",%" PRId64 ",%" PRId64, MAX(split.compute_ns, 0), MAX(split.exposed_ns, 0),
                MAX(split.communication_ns, 0));
}

static bool is_between_two(const char *type)
{
    return strcasestr(type, "send") || strcasestr(type, "receive") || strcasestr(type, "recv");
}

/* Group and type are written only where they change. */
static void write_meetings(struct text *out, const struct profile *profile, uint16_t device)
{
    const struct meeting *previous = NULL;
    size_t count = 0;
    text_add(out, ",\n\"collectives\":[");
    array_each(meeting, &profile->meetings) {
        if (meeting->device != device || is_between_two(profile_text(profile, meeting->type)) ||
            count++ >= SUMMARY_MEETINGS)
            continue;
        if (!previous || previous->group != meeting->group || previous->type != meeting->type) {
            write_text(out, "[", profile_text(profile, meeting->group));
            write_text(out, ",", profile_text(profile, meeting->type));
            text_add(out, "],");
        }
        text_printf(out, "%" PRId64 ",%" PRId64 ",", meeting->start_ns - profile->origin_ns,
                    meeting->end_ns - meeting->start_ns);
        previous = meeting;
    }
    end_list(out);
    text_printf(out, ",\"collective_count\":%zu", count);
}

static void write_rank(struct text *out, const struct profile *profile, const struct activity *activity)
{
    const struct profile_device *device = activity->device;
    int64_t rank = profile->devices.count > 1 ? UNKNOWN
                   : profile->rank != UNKNOWN ? profile->rank
                                              : rank_of_folder(profile->path);
    write_number(out, "\n{\"device\":", device->id);
    write_number(out, ",\"rank\":", rank != UNKNOWN ? rank : device->rank);
    write_number(out, ",\"rank_count\":", device->rank_count);
    write_number(out, ",\"peak_bytes\":", peak_bytes(profile, device->id));
    write_split(out, ",\"split_ns\":[", activity_total(activity));
    text_add(out, "],\n\"steps\":[");
    for (size_t i = 0; i < device->step_count && !profile->is_unplaced; i++) {
        const struct profile_step *step = &device->steps[i];
        text_printf(out, "[%" PRId64 ",%" PRId64, step->id, step->start_ns - profile->origin_ns);
        write_split(out, ",", activity_split(activity, step->start_ns, step->end_ns));
        text_add(out, "],");
    }
    end_list(out);
    write_meetings(out, profile, device->id);
    text_add(out, "},");
}

static void write_links(struct text *out, const struct profile *profile)
{
    text_add(out, ",\n\"links\":[");
    array_each(link, &profile->links) {
        write_text(out, "[", profile_text(profile, link->group));
        write_text(out, ",", profile_text(profile, link->transport));
        text_printf(out, ",%" PRIu32 ",%" PRIu32 ",%" PRId64 ",%" PRId64 "],", link->source, link->destination,
                    link->bytes, link->ns);
    }
    end_list(out);
}

static int write_operators(struct text *out, const struct profile *profile, enum grouping grouping)
{
    struct groups groups;
    if (groups_make(&groups, profile, grouping) || groups_gather_durations(&groups, profile))
        return -1;
    text_add(out, ",\n\"operators\":[");
    array_each(group, &groups.all) {
        struct statistics statistics = statistics_of(group->durations_ns, group->count);
        write_text(out, "\n[", profile_text(profile, group->key.type));
        write_text(out, ",", profile_text(profile, group->key.name));
        write_text(out, ",", profile_text(profile, group->key.shapes));
        text_printf(out, ",%zu,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",[", group->count, group->total_ns,
                    statistics.least, statistics.most, group->counted_ns);
        for (enum pipe pipe = 0; pipe < PIPES; pipe++)
            write_number(out, pipe ? "," : "", llround(group->busy_ns[pipe]));
        text_add(out, "]],");
    }
    end_list(out);
    return 0;
}

static int write_findings(struct text *out, const struct profile *profile)
{
    struct report report = {.most_gaps = DEFAULT_GAPS};
    if (answers_init(&report.answers, profile->store, "report") || report_profile(&report, profile))
        return -1;
    const struct answer *findings = answer_find(&report.answers, section_keys[SECTION_FINDINGS]);
    text_add(out, ",\n\"findings\":[");
    for (size_t i = 0; i < answer_rows(findings); i++) {
        const union value *row = answer_at(findings, i);
        write_text(out, "\n[", row[FINDING_CODE].text);
        write_number(out, ",", row[FINDING_DEVICE].whole);
        write_text(out, ",", row[FINDING_SUBJECT].text);
        write_text(out, ",", row[FINDING_MESSAGE].text);
        text_add(out, "],");
    }
    end_list(out);
    return 0;
}

int summary_write(struct text *out, const struct profile *profile, enum grouping grouping, const char *more)
{
    struct activity *activities = activities_make(profile);
    if (!activities)
        return -1;
    text_printf(out, "{\"format\":\"" SUMMARY_FORMAT "\",\"version\":%d%s", SUMMARY_VERSION, more);
    write_text(out, ",\n\"folder\":", path_name(profile->path));
    write_text(out, ",\"host\":", profile->host_name);
    write_text(out, ",\"chip\":", profile->chip);
    write_text(out, ",\"capture\":", wholeness_names[profile->wholeness]);
    write_text(out, ",\"notes\":", profile_notes(profile));
    write_number(out, ",\"origin_ns\":", profile->origin_ns);
    text_add(out, ",\n\"ranks\":[");
    for (size_t i = 0; i < profile->devices.count; i++)
        write_rank(out, profile, &activities[i]);
    end_list(out);
    write_links(out, profile);
    if (write_operators(out, profile, grouping) || write_findings(out, profile))
        return -1;
    text_add(out, "}\n");
    return out->failed || store_failure(profile->store, &(struct error){0}) ? -1 : 0;
}
