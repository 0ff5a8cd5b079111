#include "parser/model/descriptions.h"

#include <inttypes.h>

#include "common/sort.h"

DEFINE_SORT(sort_descriptions, struct description, a->tick < b->tick)

static int add_description(struct descriptions *descriptions, enum description_kind kind,
                           const struct host_header *header, uint32_t value)
{
    return array_add(descriptions->load->store, &descriptions->kinds[kind].all,
                     (struct description){.tick = header->tick, .thread = header->thread, .value = value});
}

static int add_named(struct descriptions *descriptions, enum description_kind kind, const struct host_header *header,
                     uint64_t name_hash, uint32_t value)
{
    struct named named = {.name = dictionary_name(&descriptions->load->dictionary, name_hash), .value = value};
    uint32_t index = set_intern(descriptions->load->store, &descriptions->named_index, &descriptions->named, &named);
    if (index == NO_INDEX)
        return -1;
    return add_description(descriptions, kind, header, index);
}

static int read_operator(void *context, struct reader *reader, const uint8_t *record)
{
    struct descriptions *descriptions = context;
    struct host_header header;
    struct operator_record node;
    if (!decode_node(reader, record, &header, &node))
        return 0;
    struct operator_description description = {.type = dictionary_name(&descriptions->load->dictionary, node.type_hash),
                                               .core_type = node.core_type,
                                               .blocks = node.blocks,
                                               .mix_blocks = node.mix_blocks,
                                               .hf32 = node.hf32,
                                               .is_static = is_unaging(reader)};
    uint32_t index =
        set_intern(descriptions->load->store, &descriptions->operator_index, &descriptions->operators, &description);
    if (index == NO_INDEX)
        return -1;
    return add_named(descriptions, DESCRIBES_OPERATOR, &header, node.name_hash, index);
}

static int read_attributes(void *context, struct reader *reader, const uint8_t *record)
{
    struct descriptions *descriptions = context;
    struct list_record named;
    uint64_t hash;
    if (!decode_attributes(reader, record, &named, &hash))
        return 0;
    return add_named(descriptions, DESCRIBES_ATTRIBUTES, &named.header, named.name_hash,
                     dictionary_name(&descriptions->load->dictionary, hash));
}

static int read_tensors(void *context, struct reader *reader, const uint8_t *record)
{
    struct descriptions *descriptions = context;
    struct list_record list;
    if (!decode_tensors(reader, record, &list))
        return 0;
    struct tensor_link link = {.previous = NO_INDEX, .count = list.count};
    memcpy(link.tensors, list.items, list.count * sizeof *link.tensors);
    uint32_t index =
        set_intern(descriptions->load->store, &descriptions->tensor_index, &descriptions->tensor_lists, &link);
    if (index == NO_INDEX)
        return -1;
    return add_named(descriptions, DESCRIBES_TENSORS, &list.header, list.name_hash, index);
}

static int read_contexts(void *context, struct reader *reader, const uint8_t *record)
{
    struct descriptions *descriptions = context;
    struct list_record list;
    if (descriptions->load->model->capture.chip->has_wide_task_ids) {
        reader_skip(reader);
        return 0;
    }
    if (!decode_contexts(reader, record, &list))
        return 0;
    if (list.header.level == LEVEL_HCCL)
        return add_description(descriptions, DESCRIBES_TRANSFER_CONTEXTS, &list.header,
                               load_u32(list.items, 0) | load_u32(list.items, sizeof(uint32_t)) << 16);
    uint32_t first = NO_INDEX;
    for (size_t i = list.count; i-- > 0;) {
        struct context_link link = {.next = first, .context = load_u32(list.items, i * sizeof(uint32_t))};
        first =
            set_intern(descriptions->load->store, &descriptions->context_index, &descriptions->context_lists, &link);
        if (first == NO_INDEX)
            return -1;
    }
    return add_named(descriptions, DESCRIBES_CONTEXTS, &list.header, list.name_hash, first);
}

static int read_collective(void *context, struct reader *reader, const uint8_t *record)
{
    struct descriptions *descriptions = context;
    struct collective_record collective;
    if (!decode_collective(reader, record, &collective))
        return 0;
    if (add_description(descriptions, DESCRIBES_COLLECTIVE, &collective.header,
                        (uint32_t)descriptions->collectives.count) ||
        array_add(descriptions->load->store, &descriptions->collectives, collective))
        return -1;
    return 0;
}

static int read_transfer(void *context, struct reader *reader, const uint8_t *record)
{
    struct descriptions *descriptions = context;
    struct transfer_record transfer;
    if (!decode_transfer(reader, record, &transfer))
        return 0;
    if (add_description(descriptions, DESCRIBES_TRANSFER, &transfer.header, (uint32_t)descriptions->transfers.count) ||
        array_add(descriptions->load->store, &descriptions->transfers, transfer))
        return -1;
    return 0;
}

static const struct description_stream {
    const char *kind;
    const struct record_format *format;
    int (*read)(void *context, struct reader *reader, const uint8_t *record);
} streams[DESCRIPTION_KINDS] = {
    [DESCRIBES_OPERATOR] = {"compact.node_basic_info", &compact_format, read_operator},
    [DESCRIBES_ATTRIBUTES] = {"compact.node_attr_info", &compact_format, read_attributes},
    [DESCRIBES_TENSORS] = {"additional.tensor_info", &additional_format, read_tensors},
    [DESCRIBES_CONTEXTS] = {"additional.context_id_info", &additional_format, read_contexts},
    [DESCRIBES_COLLECTIVE] = {"compact.hccl_op_info", &compact_format, read_collective},
    [DESCRIBES_TRANSFER_CONTEXTS] = {"additional.context_id_info", NULL, NULL},
    [DESCRIBES_TRANSFER] = {"additional.hccl_info", &additional_format, read_transfer},
};

/* Whether a record begins again a list that had ended, as it does where records are there twice. */
static bool repeats_list(const struct descriptions *descriptions, uint32_t list, uint32_t record)
{
    const struct tensor_link *links = descriptions->tensor_lists.at;
    if (links[list].count == TENSORS_PER_RECORD)
        return false;
    while (links[list].previous != NO_INDEX)
        list = links[list].previous;
    return list == record;
}

/* An operator with many tensors has several records of one name and time: the later one takes over the whole list. */
static int continue_tensors(struct descriptions *descriptions, struct description *description)
{
    const struct description *previous = previous_description(descriptions, DESCRIBES_TENSORS, description);
    struct named named = descriptions->named.at[description->value];
    if (!previous || previous->tick != description->tick || descriptions->named.at[previous->value].name != named.name)
        return 0;
    struct tensor_link link = descriptions->tensor_lists.at[named.value];
    link.previous = descriptions->named.at[previous->value].value;
    if (repeats_list(descriptions, link.previous, named.value))
        return 0;
    named.value =
        set_intern(descriptions->load->store, &descriptions->tensor_index, &descriptions->tensor_lists, &link);
    if (named.value == NO_INDEX)
        return -1;
    description->value =
        set_intern(descriptions->load->store, &descriptions->named_index, &descriptions->named, &named);
    if (description->value == NO_INDEX)
        return -1;
    return 0;
}

static int hang_on_calls(struct descriptions *descriptions, enum description_kind kind)
{
    struct model *model = descriptions->load->model;
    struct description_list *list = &descriptions->kinds[kind];
    struct call_sweep sweep = {.chains = &descriptions->chains};
    uint64_t outside = 0;
    list->last_of_call = store_indexes(model->store, model->calls.count);
    if (!list->last_of_call || sort_descriptions(model->store, list->all.at, list->all.count))
        return -1;
    array_each(description, &list->all) {
        struct enclosure around;
        if (call_sweep_find(&sweep, description->thread, description->tick, &around))
            return -1;
        uint32_t call = kind >= DESCRIBES_TRANSFER_CONTEXTS ? around.transfer : around.node;
        if (call == NO_INDEX) {
            outside++;
            list->outside += clock_ns(&model->capture.host.host_clock, description->tick) >= model->start_ns;
            continue;
        }
        description->previous = list->last_of_call[call];
        list->last_of_call[call] = (uint32_t)(description - list->all.at);
        if (kind == DESCRIBES_TENSORS && continue_tensors(descriptions, description))
            return -1;
    }
    call_sweep_free(&sweep);
    if (outside)
        ledger_add(&model->capture.host.ledger,
                   (struct finding){.kind = FINDING_RECORD_OUTSIDE_CALL,
                                    .count = outside,
                                    .is_routine = !is_many(list->outside, list->all.count),
                                    .file = store_printf(model->store, "host/%s", streams[kind].kind)},
                   COUNTED("record") " in no launch of the same thread, and so describing no task",
                   WITH_PLURAL(outside));
    return 0;
}

int descriptions_read(struct descriptions *descriptions)
{
    if (call_chains_build(&descriptions->chains, descriptions->load->model))
        return -1;
    for (enum description_kind kind = 0; kind < DESCRIPTION_KINDS; kind++) {
        const struct description_stream *stream = &streams[kind];
        if (stream->read && read_host_records(&descriptions->load->model->capture.host, stream->kind, stream->format,
                                              stream->read, descriptions))
            return -1;
        if (descriptions->kinds[kind].all.count && hang_on_calls(descriptions, kind))
            return -1;
    }
    return 0;
}

void descriptions_free(struct descriptions *descriptions)
{
    struct store *store = descriptions->load->store;
    for (enum description_kind kind = 0; kind < DESCRIPTION_KINDS; kind++) {
        array_free(store, &descriptions->kinds[kind].all);
        store_free(store, descriptions->kinds[kind].last_of_call);
    }
    call_chains_free(&descriptions->chains);
    array_free(store, &descriptions->named);
    array_free(store, &descriptions->operators);
    array_free(store, &descriptions->tensor_lists);
    array_free(store, &descriptions->context_lists);
    array_free(store, &descriptions->collectives);
    array_free(store, &descriptions->transfers);
    set_free(store, &descriptions->named_index);
    set_free(store, &descriptions->operator_index);
    set_free(store, &descriptions->tensor_index);
    set_free(store, &descriptions->context_index);
}
