#include "parser/query/run_names.h"

#include <glob.h>
#include <math.h>
#include <regex.h>
#include <stdlib.h>

#include "common/files.h"

static void add_escaped(struct text *out, const char *text, size_t length, const char *special)
{
    for (size_t i = 0; i < length; i++)
        text_printf(out, "%s%c", strchr(special, text[i]) ? "\\" : "", text[i]);
}

/* The shell's pattern finds the paths, and the expression takes their names apart. */
struct matcher {
    struct text wildcards, expression;
};

static int add_field(struct strings *texts, const char *name, size_t length, struct named_runs *runs,
                     struct error *error)
{
    const char *field = string_of(texts, intern_bytes(texts, name, length));
    if (!length || name[length] != '}')
        return error_set(error, "the pattern has a { without a name and a }");
    if (runs->field_count == MOST_FIELDS)
        return error_set(error, "the pattern has more than %d fields", MOST_FIELDS);
    for (size_t i = 0; i < runs->field_count; i++)
        if (runs->fields[i] == field)
            return error_set(error, "the pattern has {%s} twice", field);
    runs->fields[runs->field_count++] = field;
    return 0;
}

static int translate(struct strings *texts, const char *pattern, struct matcher *matcher, struct named_runs *runs,
                     struct error *error)
{
    text_add(&matcher->expression, "^");
    for (const char *next = pattern; *next; next++) {
        if (*next == '{') {
            size_t length = strcspn(next + 1, "{}");
            if (add_field(texts, next + 1, length, runs, error))
                return -1;
            text_add(&matcher->wildcards, "*");
            text_add(&matcher->expression, "([^/]+)");
            next += length + 1;
        } else if (*next == '*') {
            text_add(&matcher->wildcards, "*");
            text_add(&matcher->expression, "[^/]*");
        } else if (*next != '/' || next[1]) {
            add_escaped(&matcher->wildcards, next, 1, "?[\\");
            add_escaped(&matcher->expression, next, 1, ".[\\()+?|^$");
        }
    }
    text_add(&matcher->expression, "$");
    if (!runs->field_count)
        return error_set(error, "the pattern '%s' has no field, such as {batch}", pattern);
    return matcher->wildcards.failed || matcher->expression.failed ? error_no_memory(error) : 0;
}

static int add_matches(struct strings *texts, const glob_t *found, size_t name_offset, const regex_t *expression,
                       struct named_runs *runs)
{
    bool has_folders = false;
    for (size_t i = 0; i < found->gl_pathc; i++) {
        const char *name = found->gl_pathv[i] + name_offset;
        regmatch_t spans[MOST_FIELDS + 1];
        if (regexec(expression, name, COUNT_OF(spans), spans, 0))
            continue;
        struct named_run run = {.path = store_printf(texts->store, "%s", found->gl_pathv[i])};
        for (size_t field = 0; field < runs->field_count; field++) {
            regmatch_t span = spans[field + 1];
            run.values[field] = intern_bytes(texts, name + span.rm_so, (size_t)(span.rm_eo - span.rm_so));
        }
        if (!run.path || array_add(texts->store, &runs->all, run))
            return -1;
        has_folders |= is_folder(run.path);
    }
    /* Beside folders, a file such as torch_b4.log is no run, though its name matches. */
    KEEP_IF(&runs->all, run, !has_folders || is_folder(run->path));
    return 0;
}

static int find_matches(struct strings *texts, const char *folder, const struct matcher *matcher,
                        struct named_runs *runs, struct error *error)
{
    regex_t expression;
    glob_t found = {0};
    if (regcomp(&expression, matcher->expression.bytes, REG_EXTENDED))
        return error_no_memory(error);
    int code = glob(matcher->wildcards.bytes, 0, NULL, &found);
    int result = code == GLOB_NOSPACE || (!code && add_matches(texts, &found, strlen(folder) + 1, &expression, runs));
    globfree(&found);
    regfree(&expression);
    return result ? error_no_memory(error) : 0;
}

int named_runs_find(struct strings *texts, const char *folder, const char *pattern, struct named_runs *runs,
                    struct error *error)
{
    struct matcher matcher = {0};
    *runs = (struct named_runs){0};
    if (!is_folder(folder))
        return error_set(error, "%s is not a folder, and a pattern names the runs in one", folder);
    add_escaped(&matcher.wildcards, folder, strlen(folder), "*?[\\");
    text_add(&matcher.wildcards, "/");
    int result = translate(texts, pattern, &matcher, runs, error) || find_matches(texts, folder, &matcher, runs, error);
    text_free(&matcher.wildcards);
    text_free(&matcher.expression);
    if (result)
        return -1;
    return runs->all.count ? 0 : error_set(error, "nothing in %s is named like %s", folder, pattern);
}

int compare_values(const char *a, const char *b)
{
    char *a_end, *b_end;
    double x = strtod(a, &a_end), y = strtod(b, &b_end);
    bool a_is_number = !*a_end && isfinite(x), b_is_number = !*b_end && isfinite(y);
    if (a_is_number != b_is_number)
        return a_is_number ? -1 : 1;
    if (a_is_number && x != y)
        return x < y ? -1 : 1;
    return strverscmp(a, b);
}
