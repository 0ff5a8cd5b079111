/* A model's life: an empty one, what is derived once a reader has filled it, and its end. */
#include "parser/model/finish.h"

#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

#include "common/machine.h"
#include "parser/model/structure.h"
#include "parser/model/traffic.h"

_Static_assert(TRANSPORT_OTHER < COUNT_OF(((struct model *)0)->transport_names), "each transport has a name");

const char *const wholeness_names[] = {"not checked", "whole", "damaged"};

static int add_fixed_texts(struct model *model)
{
    static const char *const overlap_names[] = {"Computing", "Communication", "Communication(Not Overlapped)", "Free"};
    if (strings_init(&model->strings, model->store))
        return -1;
    for (enum overlap_kind kind = 0; kind < OVERLAP_KINDS; kind++)
        model->overlap_names[kind] = intern(&model->strings, overlap_names[kind]);
    for (enum transport transport = 0; transport < TRANSPORT_OTHER; transport++)
        model->transport_names[transport] = intern(&model->strings, transport_name(transport));
    model->all_reduce_name = intern(&model->strings, "AllReduce");
    model->framework_level_name = intern(&model->strings, "framework");
    struct op unreported = {
        .flags = OP_TYPED_BY_DEVICE,
        .host_type = intern(&model->strings, "UNKNOWN"),
        .model_id = NO_MODEL,
        .described_model_id = NO_MODEL,
    };
    return array_add(model->store, &model->ops, unreported);
}

/* A variable and not a flag, so that it also reaches the exports that frameworks and the collector start. */
static int choose_block_header(const struct load_options *options, bool *says_dim, struct error *error)
{
    const char *choice = getenv(BLOCK_HEADER_VARIABLE);
    *says_dim = options->prefers_block_dim;
    if (!choice || !*choice)
        return 0;
    *says_dim = strcasecmp(choice, "dim") == 0;
    if (!*says_dim && strcasecmp(choice, "num") != 0)
        return error_set(error, BLOCK_HEADER_VARIABLE " is '%.100s', expected dim or num", choice);
    return 0;
}

struct model *model_new(const char *path, const struct load_options *options, struct error *error)
{
    bool says_block_dim;
    if (choose_block_header(options, &says_block_dim, error))
        return NULL;
    struct model *model = calloc(1, sizeof *model);
    if (model)
        model->store = store_open(options->memory_limit);
    if (model && model->store) {
        model->ledger.store = model->capture.store = model->store;
        model->path = model->capture.path = store_printf(model->store, "%s", path);
        model->capture.progress = options->progress;
        model->capture.rank = NO_RANK;
        model->jobs = jobs_within(options->jobs, options->memory_limit);
        model->absent = ALL_PARTS;
        model->says_block_dim = says_block_dim;
        model->start_ns = model->end_ns = NO_TIME;
        model->window = ALL_TIME;
        if (model->path && !add_fixed_texts(model))
            return model;
    }
    model_free(model);
    error_no_memory(error);
    return NULL;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    capture_close(&model->capture);
    text_free(&model->notes);
    store_close(model->store);
    free(model);
}

void model_note(struct model *model, const char *format, ...)
{
    char sentence[sizeof(struct error)];
    va_list list;
    va_start(list, format);
    text_format(sentence, sizeof sentence, format, list);
    va_end(list);
    if (model->notes.length)
        text_add(&model->notes, " ");
    text_add(&model->notes, sentence);
}

enum wholeness model_wholeness(const struct model *model)
{
    if (ledger_damaged(&model->ledger))
        return CAPTURE_DAMAGED;
    return model_lacks(model, PART_LEDGER) ? model->stated_wholeness : CAPTURE_WHOLE;
}

typedef int device_finisher(const struct model *model, struct device *device);

struct device_work {
    struct model *model;
    device_finisher *finish;
};

static int finish_device(void *context, size_t index)
{
    const struct device_work *work = context;
    return work->finish(work->model, &work->model->devices.at[index]);
}

static int finish_devices(struct model *model, device_finisher *finish)
{
    struct device_work work = {.model = model, .finish = finish};
    return parallel_for(model->jobs, model->devices.count, finish_device, &work);
}

static int64_t find_origin(const struct model *model)
{
    if (model->framework.lacks_capture && model->framework.ops.count)
        return model->framework.ops.at[0].start_ns;
    int64_t origin_ns = INT64_MAX;
    array_each(device, &model->devices) {
        if (device->operators.count)
            origin_ns = MIN(origin_ns, operator_at(device, 0).start_ns);
        if (device->steps.count && device->steps.at[0].start_ns != NO_TIME)
            origin_ns = MIN(origin_ns, device->steps.at[0].start_ns);
    }
    return origin_ns == INT64_MAX ? MAX(model->start_ns, 0) : origin_ns;
}

static int derive_whole_run(struct model *model)
{
    check_recorded_counters(model);
    if (give_collectives_ops(model))
        return -1;
    array_each(device, &model->devices)
        if (find_marked_steps(model, device))
            return -1;
    model->origin_ns = find_origin(model);
    return 0;
}

static int derive_selected_part(struct model *model, const struct load_options *options)
{
    if (options->for_ledger)
        return 0;
    mark_flows(model);
    if (model->is_cut && finish_devices(model, make_core_metrics))
        return -1;
    if (hide_operators(model, &options->selection) || find_memory_peaks(model))
        return -1;
    return finish_devices(model, analyse_overlap);
}

/* Steps come before the selection, which may choose among them. */
static int begin_structure(struct model *model, struct alphabet *alphabet)
{
    model->is_for_answers = true;
    if (derive_op_types(model) || alphabet_make(alphabet, model) || infer_steps(model, alphabet))
        return -1;
    find_step_periods(model);
    return 0;
}

static int end_structure(struct model *model, struct alphabet *alphabet)
{
    if (find_layers(model, alphabet))
        return -1;
    alphabet_free(alphabet, model->store);
    return 0;
}

int model_prepare_for_answers(struct model *model)
{
    struct alphabet alphabet;
    if (model->is_for_answers)
        return 0;
    if (begin_structure(model, &alphabet))
        return -1;
    return end_structure(model, &alphabet);
}

static int derive(struct model *model, const struct load_options *options, struct error *error)
{
    struct alphabet alphabet;
    if (derive_whole_run(model) || (options->for_answers && begin_structure(model, &alphabet)))
        return -1;
    if (model_select(model, &options->selection, error) || derive_selected_part(model, options))
        return -1;
    return options->for_answers ? end_structure(model, &alphabet) : 0;
}

struct model *model_finish(struct model *model, const struct load_options *options, struct error *error)
{
    if (!model)
        return NULL;
    error_set(error, "%s: out of memory", model->path);
    bool failed = derive(model, options, error);
    if (store_failure(model->store, error))
        failed = error_wrap(error, "%s", model->path);
    if (!failed) {
        *error->text = '\0';
        return model;
    }
    model_free(model);
    return NULL;
}
