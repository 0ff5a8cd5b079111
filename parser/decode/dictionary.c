#include "parser/decode/dictionary.h"

#include <inttypes.h>

enum { TYPE_DYNAMIC_ENABLE = 27, TYPE_DYNAMIC_DISABLE = 28 };
/* Marks an entry of `names` that was made up for a missing hash. */
#define MADE_UP (1u << 31)

void check_formula(struct reader *reader, const char *name)
{
    if (looks_like_formula(name))
        reader_report(reader, (struct finding){.kind = FINDING_SPREADSHEET_FORMULA, .field = "name", .found = name},
                      "a spreadsheet would run the name %.200s as a formula; the vendor's tables keep it as it is, "
                      "--dialect plain does not",
                      name);
}

static int add_entry(struct dictionary *dictionary, struct reader *reader, struct map *map, uint64_t key,
                     const char *name)
{
    reader_use(reader);
    check_formula(reader, name);
    return map_put(dictionary->strings->store, map, key, intern(dictionary->strings, name));
}

static int read_name(void *context, struct reader *reader, char *line)
{
    struct dictionary *dictionary = context;
    const char *c = line;
    uint64_t hash;
    if (!scan_u64(&c, &hash) || *c != ':')
        return reader_reject_line(reader, "HASH:NAME");
    return add_entry(dictionary, reader, &dictionary->names, hash, c + 1);
}

static int read_type(void *context, struct reader *reader, char *line)
{
    struct dictionary *dictionary = context;
    const char *c = line;
    uint64_t level, type;
    if (!scan_u64(&c, &level) || *c++ != '_' || !scan_u64(&c, &type) || *c != ':' || (level | type) > UINT32_MAX)
        return reader_reject_line(reader, "LEVEL_TYPE:NAME");
    if (add_entry(dictionary, reader, &dictionary->types, level << 32 | type, c + 1) ||
        map_put(dictionary->strings->store, &dictionary->levels, level, 0))
        return -1;
    return 0;
}

int dictionary_read_names(struct dictionary *dictionary, struct source *source)
{
    return read_lines(source, read_name, dictionary);
}

int dictionary_read_types(struct dictionary *dictionary, struct source *source)
{
    return read_lines(source, read_type, dictionary);
}

string_id dictionary_find(const struct dictionary *dictionary, uint64_t hash)
{
    string_id name = map_get(&dictionary->names, hash);
    return name & MADE_UP ? NO_INDEX : name;
}

string_id dictionary_name(struct dictionary *dictionary, uint64_t hash)
{
    string_id name = map_get(&dictionary->names, hash);
    if (name != NO_INDEX)
        return name & ~MADE_UP;
    /* Small numbers are plain values in a field that usually holds a hash; all ones is the hash of "". */
    if (hash > UINT16_MAX && hash != UINT64_MAX && !dictionary->unknown_names++)
        dictionary->first_unknown = hash;
    name = intern_printf(dictionary->strings, "%" PRIu64, hash);
    (void)map_put(dictionary->strings->store, &dictionary->names, hash, name | MADE_UP);
    return name;
}

string_id dictionary_type(struct dictionary *dictionary, uint32_t level, uint32_t type)
{
    uint64_t key = (uint64_t)level << 32 | type;
    string_id name = map_get(&dictionary->types, key);
    if (name != NO_INDEX)
        return name;
    if ((type == TYPE_DYNAMIC_ENABLE || type == TYPE_DYNAMIC_DISABLE) &&
        map_get(&dictionary->levels, level) != NO_INDEX)
        name = intern(dictionary->strings, type == TYPE_DYNAMIC_ENABLE ? "DYNAMIC_ENABLE" : "DYNAMIC_DISABLE");
    else
        name = intern_printf(dictionary->strings, "%u", type);
    (void)map_put(dictionary->strings->store, &dictionary->types, key, name);
    return name;
}

void dictionary_report(const struct dictionary *dictionary, struct ledger *ledger)
{
    if (dictionary->unknown_names)
        ledger_add(ledger,
                   (struct finding){.kind = FINDING_UNKNOWN_NAME,
                                    .count = dictionary->unknown_names,
                                    .file = "host/unaging.additional.hash_dic"},
                   COUNTED("name") " not in the dictionary, and shown by number, such as %" PRIu64,
                   WITH_PLURAL(dictionary->unknown_names), dictionary->first_unknown);
}
