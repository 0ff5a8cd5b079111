/*
 * The sampler of the media engines (DVPP): a line for each engine, with its totals so far. The layout is from the
 * vendor's published parser, and unconfirmed. No source gives the unit of a line's time, so it is not used.
 */
#include "common/text.h"
#include "parser/decode/sampling.h"

/* The one title that is known of the line which may open a stream or a slice. */
#define MEDIA_TITLE "engine_type"

enum { DECIMALS = 3, UNITS = 1000 };

struct media_line {
    uint64_t group, kind, number;
    uint64_t busy_ns, frames, percent_units;
};

struct media {
    struct sampling *sampling;
    struct map engines; /* to the index in the samples' engines, and in `last` */
    ARRAY(struct media_line) last;
};

static bool parse_media_line(const char *cursor, struct media_line *line)
{
    /* No output has the other values. */
    enum { UNUSED_FIELDS = 5 };
    if (!skip_words(&cursor, 1) || !next_u64(&cursor, &line->group) || !next_u64(&cursor, &line->kind) ||
        !next_u64(&cursor, &line->number) || !next_fixed(&cursor, DECIMALS, &line->busy_ns) ||
        !next_u64(&cursor, &line->frames) || !next_fixed(&cursor, DECIMALS, &line->percent_units))
        return false;
    cursor += *cursor == '%';
    return skip_words(&cursor, UNUSED_FIELDS) && !skip_words(&cursor, 1);
}

static int add_media_line(struct media *media, const struct media_line *line)
{
    struct store *store = media->sampling->store;
    struct samples *samples = media->sampling->samples;
    uint64_t key = (line->group * MOST_UNITS + line->kind) * MOST_UNITS + line->number;
    struct media_engine first = {
        .group = (uint32_t)line->group, .kind = (uint32_t)line->kind, .number = (uint32_t)line->number};
    uint32_t index = map_intern(store, &media->engines, key, &samples->media_engines, first);
    if (index == NO_INDEX || (index == media->last.count && array_add(store, &media->last, *line)))
        return -1;
    struct media_engine *engine = &samples->media_engines.at[index];
    struct media_line *last = &media->last.at[index];
    /* Totals that fall were reset, and nothing is known of the time between those two lines. */
    if (line->busy_ns >= last->busy_ns && line->frames >= last->frames) {
        engine->busy_us += (double)(line->busy_ns - last->busy_ns) / UNITS;
        engine->frames += (double)(line->frames - last->frames);
    }
    engine->percent = (double)line->percent_units / UNITS;
    *last = *line;
    return 0;
}

static int decode_media_line(void *context, struct reader *reader, char *text)
{
    struct media_line line;
    if (strstr(text, MEDIA_TITLE)) {
        reader_skip(reader);
        return 0;
    }
    if (!parse_media_line(text, &line))
        return reader_reject_line(reader, "a time, an engine's group, type and id, and eight values");
    if (!reader_check_below(reader, "dvpp id", line.group, MOST_UNITS) ||
        !reader_check_below(reader, "engine type", line.kind, MOST_UNITS) ||
        !reader_check_below(reader, "engine id", line.number, MOST_UNITS))
        return 0;
    reader_use(reader);
    return add_media_line(context, &line);
}

int decode_media(struct sampling *sampling)
{
    struct media media = {.sampling = sampling};
    int result = read_lines(folder_source(sampling->folder, "dvpp.data"), decode_media_line, &media);
    map_free(sampling->store, &media.engines);
    array_free(sampling->store, &media.last);
    return result;
}
