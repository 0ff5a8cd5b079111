/* Reads the fused operators, and finds the model of each by the call that it was reported in. */
#include "common/text.h"
#include "parser/decode/host.h"
#include "parser/decode/memory.h"
#include "parser/model/usage.h"

/* As the vendor's parser read made-up records; unconfirmed on a real capture. */
enum { NAME_AT = 24, COUNT_AT = 32, SIZES_AT = 36, ORIGINALS_AT = 76, MOST_ORIGINALS = 8 };

struct fusing {
    struct load *load;
    struct text originals; /* of the last fusion */
    bool last_was_full;
    uint32_t last_thread;
    ARRAY(struct call) model_calls;
    size_t last_call;
};

static int find_model_calls(struct fusing *fusing)
{
    const struct model *model = fusing->load->model;
    array_each(call, &model->calls)
        if (call->level == LEVEL_MODEL && array_add(model->store, &fusing->model_calls, *call))
            return -1;
    return 0;
}

/* The fusions of a model come in a row, so the search begins at the call of the last one. */
static uint32_t enclosing_model(struct fusing *fusing, uint32_t thread, int64_t ns)
{
    for (size_t i = 0, count = fusing->model_calls.count; i < count; i++) {
        const struct call *call = &fusing->model_calls.at[(fusing->last_call + i) % count];
        const struct call_site *site = &fusing->load->model->sites.at[call->site];
        if (call->start_ns < ns && ns <= call->end_ns && site->thread == thread) {
            fusing->last_call = (size_t)(call - fusing->model_calls.at);
            return site->model_id;
        }
    }
    return NO_MODEL;
}

/* An operator with more originals than a record holds goes on in the next one. */
static int add_fusion(void *context, struct reader *reader, const uint8_t *record)
{
    struct fusing *fusing = context;
    struct model *model = fusing->load->model;
    struct dictionary *dictionary = &fusing->load->dictionary;
    uint32_t count = load_u32(record, COUNT_AT);
    struct host_header header;
    struct fusion fusion;
    memcpy(fusion.bytes, record + SIZES_AT, sizeof fusion.bytes);
    if (!decode_header(reader, record, &header) || !reader_check_count(reader, "operator count", count, MOST_ORIGINALS))
        return 0;
    for (size_t i = 0; i < FUSION_SIZES; i++)
        if (!reader_check_size(reader, "size", fusion.bytes[i]))
            return 0;
    reader_use(reader);
    if (!model->fusions.count && find_model_calls(fusing))
        return -1;
    fusion.name = dictionary_name(dictionary, load_u64(record, NAME_AT));
    fusion.model_id = enclosing_model(fusing, header.thread, clock_ns(&model->capture.host.host_clock, header.tick));
    if (fusing->last_was_full && fusing->last_thread == header.thread &&
        array_last(&model->fusions)->name == fusion.name && array_last(&model->fusions)->model_id == fusion.model_id)
        model->fusions.count--;
    else
        fusing->originals.length = 0;
    for (size_t i = 0; i < count; i++)
        text_printf(&fusing->originals, "%s%s", fusing->originals.length ? ";" : "",
                    model_text(model, dictionary_name(dictionary, load_u64(record, ORIGINALS_AT + 8 * i))));
    fusion.originals = intern(&model->strings, text_string(&fusing->originals));
    fusing->last_was_full = count == MOST_ORIGINALS;
    fusing->last_thread = header.thread;
    if (fusing->originals.failed)
        return -1;
    return array_add(model->store, &model->fusions, fusion);
}

int read_fusions(struct load *load)
{
    struct fusing fusing = {.load = load};
    int result = read_host_records(&load->model->capture.host, "additional.fusion_op_info", &additional_format,
                                   add_fusion, &fusing);
    text_free(&fusing.originals);
    array_free(load->store, &fusing.model_calls);
    return result;
}
