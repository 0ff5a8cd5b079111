#include "parser/query/catalog.h"

#include <strings.h>

#define SCHEMA_TABLE "schema"
/* Every section has this name, and also its bare key unless a table of the model has that. */
#define SECTION_PREFIX "report_"

static int add_name(struct catalog *catalog, const char *name)
{
    array_each(known, &catalog->names)
        if (name && strcmp(*known, name) == 0)
            return 0;
    return name ? array_add(catalog->store, &catalog->names, name) : -1;
}

static int name_tables(struct catalog *catalog)
{
    for (size_t i = 0; model_table_name(i); i++)
        if (add_name(catalog, model_table_name(i)))
            return -1;
    for (enum section section = 0; section < SECTION_COUNT; section++)
        if (add_name(catalog, section_keys[section]) ||
            add_name(catalog, store_printf(catalog->store, SECTION_PREFIX "%s", section_keys[section])))
            return -1;
    return add_name(catalog, SCHEMA_TABLE);
}

/* Takes the model, unless it is another form of a run that is there already. */
static int add_model(struct catalog *catalog, struct kinship *kinship, struct model *model)
{
    struct loaded_input input = {.model = model, .rank = rank_of_model(model)};
    struct tallies tallies;
    int is_known = -1;
    if (catalog->inquiry.job.inputs.count == 1)
        is_known = 0;
    else if (!tallies_make(&tallies, model, 0))
        is_known = kinship_add(kinship, model_relative(model, input.rank, &tallies.usage));
    if (is_known || array_add(catalog->store, &catalog->inputs, input)) {
        model_free(model);
        return is_known > 0 ? 0 : -1;
    }
    if (model->notes.length)
        text_printf(&catalog->notes, "%s: %s\n", model->path, model->notes.bytes);
    if (model_wholeness(model) == CAPTURE_DAMAGED) {
        catalog->damaged = true;
        text_printf(&catalog->notes, "%s: data was lost, so counts and totals may be too low\n", model->path);
    }
    return 0;
}

int catalog_open(struct catalog *catalog, struct store *store, const char *path, const struct job_options *options,
                 struct error *error)
{
    *catalog = (struct catalog){.store = store, .options = *options};
    struct kinship kinship = {.store = store};
    const input_array *inputs = &catalog->inquiry.job.inputs;
    error_no_memory(error);
    if (inquiry_open(&catalog->inquiry, store, &catalog->options, &path, 1, error) || name_tables(catalog))
        return -1;
    array_each(input, inputs) {
        if (input->kind == INPUT_SUMMARY) {
            text_printf(&catalog->notes, "%s is a summary, so it is only in the report's tables\n", input->path);
            continue;
        }
        struct model *model = input_load(input, &options->load, error);
        if (!model || (inputs->count == 1 && check_devices(model, &options->load.selection.devices, error))) {
            model_free(model);
            return -1;
        }
        if (add_model(catalog, &kinship, model))
            return error_no_memory(error);
    }
    if (!kinship_is_one_job(&kinship))
        text_printf(&catalog->notes,
                    "%s holds %zu runs that are not the ranks of one job; the column `input` tells them apart\n", path,
                    kinship.all.count);
    return 0;
}

int catalog_of_answers(struct catalog *catalog, const struct answers *answers)
{
    *catalog = (struct catalog){.store = answers->store, .answers = answers};
    array_each(answer, &answers->all)
        if (add_name(catalog, (*answer)->form.key))
            return -1;
    return add_name(catalog, SCHEMA_TABLE);
}

void catalog_close(struct catalog *catalog)
{
    if (!catalog->inputs.count || catalog->inquiry.model != catalog->inputs.at[0].model)
        model_free(catalog->inquiry.model);
    array_each(input, &catalog->inputs)
        model_free(input->model);
    text_free(&catalog->notes);
}

int catalog_inquire(struct catalog *catalog, struct error *error)
{
    struct inquiry *inquiry = &catalog->inquiry;
    if (catalog->answers)
        return 0;
    if (catalog->has_inquired)
        return error_set(error, "%s: the report could not be made", inquiry->job.path);
    catalog->has_inquired = true;
    if (inquiry->job.inputs.count == 1 && catalog->inputs.count)
        inquiry->model = catalog->inputs.at[0].model;
    inquiry->report.sections = ALL_SECTIONS;
    if (inquiry_run(inquiry, error))
        return -1;
    catalog->damaged |= inquiry_is_damaged(inquiry);
    catalog->answers = &inquiry->report.answers;
    return 0;
}

static bool is_model_table(const struct catalog *catalog, const char *name, size_t *index)
{
    for (*index = 0; catalog->inquiry.options && model_table_name(*index); ++*index)
        if (strcmp(model_table_name(*index), name) == 0)
            return true;
    return false;
}

static const char *section_of(const char *name)
{
    return starts_with(name, SECTION_PREFIX) ? name + strlen(SECTION_PREFIX) : name;
}

static bool is_of_one_process(const char *key)
{
    for (enum section section = 0; section < SECTION_COUNT; section++)
        if (strcmp(section_keys[section], key) == 0)
            return sections_of(OF_PROCESS) >> section & 1;
    return false;
}

static int report_alone(struct catalog *catalog, struct loaded_input *input)
{
    struct report *report = store_alloc(catalog->store, 1, sizeof *report);
    if (!report)
        return -1;
    *report =
        (struct report){.sections = ALL_SECTIONS, .grouping = catalog->options.grouping, .most_gaps = DEFAULT_GAPS};
    if (answers_init(&report->answers, catalog->store, "report") || report_model(report, input->model) ||
        store_failure(input->model->store, &(struct error){0}))
        return -1;
    input->report = report;
    return 0;
}

/* Several ranks or runs have no steps or layers together, so such a table has those of each. -1 without memory. */
static int report_each_input(struct catalog *catalog)
{
    array_each(input, &catalog->inputs)
        if (!catalog->inquiry.model && !input->report && report_alone(catalog, input))
            return -1;
    return 0;
}

static bool is_by_input(const struct catalog *catalog, const char *key)
{
    array_each(input, &catalog->inputs)
        if (input->report && answer_find(&input->report->answers, key))
            return true;
    return false;
}

static int make_by_input(struct catalog *catalog, const char *key, struct relation *relation)
{
    array_each(input, &catalog->inputs) {
        const struct answer *answer = answer_find(&input->report->answers, key);
        struct section_source source = {.origin_ns = input->model->origin_ns,
                                        .is_one_of_several = true,
                                        .input = input - catalog->inputs.at,
                                        .rank = input->rank};
        if (answer && section_table_add(catalog, answer, source, relation))
            return -1;
    }
    return 0;
}

static int make_of_answer(struct catalog *catalog, const struct answer *answer, struct relation *relation)
{
    const struct inquiry *inquiry = &catalog->inquiry;
    struct section_source source = {.origin_ns = inquiry->job.origin_ns};
    if (inquiry->model && is_of_one_process(answer->form.key))
        source.origin_ns = inquiry->model->origin_ns;
    return section_table_add(catalog, answer, source, relation);
}

static const struct column schema_columns[] = {COLUMN("table_name", TEXT), COLUMN("column_name", TEXT),
                                               COLUMN("type", TEXT)};

/* A section is listed under its shortest name. */
static bool is_listed(const struct catalog *catalog, const char *name)
{
    size_t index;
    if (is_model_table(catalog, name, &index))
        return true;
    bool needs_prefix = is_model_table(catalog, section_of(name), &index);
    bool exists = answer_find(catalog->answers, section_of(name)) || is_by_input(catalog, section_of(name));
    return exists && needs_prefix == starts_with(name, SECTION_PREFIX);
}

static int make_table(struct catalog *catalog, const char *name, struct relation *relation, struct error *error)
{
    size_t index;
    if (is_model_table(catalog, name, &index))
        return model_table_make(catalog, index, relation) ? error_no_memory(error) : 0;
    if (catalog_inquire(catalog, error))
        return -1;
    const struct answer *answer = answer_find(catalog->answers, section_of(name));
    if (!answer && report_each_input(catalog))
        return error_no_memory(error);
    if (!answer && is_by_input(catalog, section_of(name)))
        return make_by_input(catalog, section_of(name), relation) ? error_no_memory(error) : 0;
    if (!answer)
        return error_set(
            error, "the report of this input has no section %s; the table " SCHEMA_TABLE " lists those that it has",
            section_of(name));
    return make_of_answer(catalog, answer, relation) ? error_no_memory(error) : 0;
}

static int make_schema(struct catalog *catalog, struct relation *relation, struct error *error)
{
    struct answers *answers = store_alloc(catalog->store, 1, sizeof *answers);
    if (!answers || answers_init(answers, catalog->store, "sql"))
        return error_no_memory(error);
    if (catalog_inquire(catalog, error))
        return -1;
    if (report_each_input(catalog))
        return error_no_memory(error);
    struct answer *schema = answer_for(answers, &(struct form)FORM(SCHEMA_TABLE, schema_columns));
    /* Listing a table is not reading it, so its notes stay unsaid. */
    struct text notes = catalog->notes;
    int result = 0;
    catalog->notes = (struct text){0};
    array_each(name, &catalog->names) {
        struct relation listed = {0};
        if (!result && is_listed(catalog, *name))
            result = make_table(catalog, *name, &listed, error);
        for (size_t i = 0; !result && i < listed.form.column_count; i++)
            answer_row(schema, TEXT(*name), TEXT(listed.form.columns[i].key),
                       TEXT(column_sql_type(&listed.form.columns[i])));
    }
    text_free(&catalog->notes);
    catalog->notes = notes;
    if (result)
        return -1;
    return !schema || make_of_answer(catalog, schema, relation) ? error_no_memory(error) : 0;
}

static const char *known_name(const struct catalog *catalog, const char *name, struct error *error)
{
    struct suggestion nearest = {.typed = name};
    array_each(known, &catalog->names) {
        if (strcasecmp(*known, name) == 0)
            return *known;
        suggestion_offer(&nearest, *known);
    }
    if (nearest.best)
        error_set(error, "there is no table %.200s; did you mean %s?", name, nearest.best);
    else
        error_set(error, "there is no table %.200s; the table " SCHEMA_TABLE " lists them", name);
    return NULL;
}

const struct relation *catalog_find(struct catalog *catalog, const char *typed, struct error *error)
{
    const char *name = known_name(catalog, typed, error);
    if (!name)
        return NULL;
    array_each(made, &catalog->relations)
        if ((*made)->form.key == name)
            return *made;
    struct relation *relation = store_alloc(catalog->store, 1, sizeof *relation);
    error_no_memory(error);
    if (!relation)
        return NULL;
    bool is_schema = strcmp(name, SCHEMA_TABLE) == 0;
    if (is_schema ? make_schema(catalog, relation, error) : make_table(catalog, name, relation, error))
        return NULL;
    relation->form.key = name;
    return array_add(catalog->store, &catalog->relations, relation) ? NULL : relation;
}
