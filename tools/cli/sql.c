/* npuprof sql */
#include "parser/query/sql.h"

#include <stdlib.h>
#include <unistd.h>

#include "tools/cli/answering.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"

enum { SHOWN_ROWS = 100 };
#define SCHEMA_QUERY "select * from schema"

struct prompt {
    struct answering *answering;
    struct catalog catalog;
    sqlite3 *database;
};

/* Each query has a store of its own, so that a long sitting does not keep every result. */
static int print_query(struct prompt *prompt, const char *query, size_t usual_rows)
{
    struct answering *answering = prompt->answering;
    struct store *store = store_open(answering->options.load.memory_limit);
    struct answers answers;
    error_no_memory(&answering->error);
    int result =
        !store || answers_init(&answers, store, "sql") || sql_run(prompt->database, query, &answers, &answering->error);
    tell_notes(&prompt->catalog.notes);
    if (!result && answers.all.count)
        result = print_answers(answering, &answers, usual_rows);
    store_close(store);
    return result ? -1 : 0;
}

/* At a terminal a wrong query is told and the next one is read. In a script it ends the run. */
static int read_queries(struct prompt *prompt)
{
    bool is_terminal = isatty(STDIN_FILENO);
    struct text query = {0};
    char *line = NULL;
    size_t size = 0;
    int result = 0;
    if (is_terminal)
        puts("End a query with ; and leave with .quit. .schema lists the tables and their columns.");
    for (bool has_more = true; has_more && !result;) {
        if (is_terminal)
            fputs(query.length ? "...> " : "sql> ", stdout);
        fflush(stdout);
        has_more = getline(&line, &size, stdin) >= 0 && !starts_with(line, ".quit");
        const char *text = has_more ? line + byte_order_mark(line) : "";
        bool lists_schema = !query.length && starts_with(text, ".schema");
        if (query.length || text[strspn(text, " \t\r\n")])
            text_add(&query, lists_schema ? SCHEMA_QUERY ";" : text);
        if (query.failed)
            result = error_no_memory(&prompt->answering->error);
        if (result || (has_more && !(strchr(text, ';') || lists_schema)) ||
            (has_more && !sqlite3_complete(text_string(&query))))
            continue;
        result = print_query(prompt, text_string(&query), lists_schema || !is_terminal ? SIZE_MAX : SHOWN_ROWS);
        text_free(&query);
        if (result && is_terminal) {
            failure(&prompt->answering->error);
            result = 0;
        }
    }
    free(line);
    text_free(&query);
    return result;
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    struct prompt prompt = {.answering = answering};
    const char *query = arguments->operands[1];
    if (query && argument(arguments, "schema"))
        return usage_error(arguments, "--schema does not go with a query");
    if (argument(arguments, "schema"))
        query = SCHEMA_QUERY;
    answering->json_dialect = PLAIN_JSON;
    int result =
        catalog_open(&prompt.catalog, answering->store, arguments->operands[0], &answering->options, &answering->error);
    tell_notes(&prompt.catalog.notes);
    if (!result && !(prompt.database = sql_open(&prompt.catalog, &answering->error)))
        result = -1;
    if (!result)
        result = query ? print_query(&prompt, query, SIZE_MAX) : read_queries(&prompt);
    sqlite3_close(prompt.database);
    catalog_close(&prompt.catalog);
    return exit_status_of(result, prompt.catalog.damaged);
}

static int run(const struct arguments *arguments)
{
    return run_answering(arguments, BY_TYPE, answer);
}

static const struct flag flags[] = {
    {"schema", 0, NULL, "list the tables and their columns"},
    {"json", 0, NULL, "print JSON"},
    {"csv", 0, NULL, "print CSV"},
    DEVICE_FLAG,
    STEP_FLAG,
    TIME_FLAGS,
    RESOURCE_FLAGS,
    {0},
};

const struct command sql_command = {
    .name = "sql",
    .operands = "INPUT [QUERY]",
    .summary = "answer a query in SQLite's SQL about any input; without one, read queries from a prompt",
    .least_operands = 1,
    .most_operands = 2,
    .flags = flags,
    .run = run,
};
