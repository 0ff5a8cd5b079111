#include "parser/model/notes.h"

#include <inttypes.h>

#include "common/sort.h"

DEFINE_SORT(sort_notes, struct note, a->tick < b->tick)

static int add_note(struct notes *notes, enum note_kind kind, const struct host_header *header, uint32_t value)
{
    return array_add(notes->load->store, &notes->kinds[kind].all,
                     (struct note){header->tick, .thread = header->thread, value});
}

static int add_named(struct notes *notes, enum note_kind kind, const struct host_header *header, uint64_t name_hash,
                     uint32_t value)
{
    struct named named = {dictionary_name(&notes->load->dictionary, name_hash), value};
    uint32_t index = set_intern(notes->load->store, &notes->named_index, &notes->named, &named);
    return index == NO_INDEX ? -1 : add_note(notes, kind, header, index);
}

static int read_operator(void *context, struct reader *reader, const uint8_t *record)
{
    struct notes *notes = context;
    struct host_header header;
    struct operator_record node;
    if (!decode_node(reader, record, &header, &node))
        return 0;
    struct operator_note note = {dictionary_name(&notes->load->dictionary, node.type_hash),
                                 node.core_type,
                                 node.blocks,
                                 node.mix_blocks,
                                 node.hf32,
                                 is_unaging(reader)};
    uint32_t index = set_intern(notes->load->store, &notes->operator_index, &notes->operators, &note);
    return index == NO_INDEX ? -1 : add_named(notes, NOTE_OPERATOR, &header, node.name_hash, index);
}

static int read_attributes(void *context, struct reader *reader, const uint8_t *record)
{
    struct notes *notes = context;
    struct list_record named;
    uint64_t hash;
    if (!decode_attributes(reader, record, &named, &hash))
        return 0;
    return add_named(notes, NOTE_ATTRIBUTES, &named.header, named.name_hash,
                     dictionary_name(&notes->load->dictionary, hash));
}

static int read_tensors(void *context, struct reader *reader, const uint8_t *record)
{
    struct notes *notes = context;
    struct list_record list;
    if (!decode_tensors(reader, record, &list))
        return 0;
    struct tensor_link link = {.previous = NO_INDEX, .count = list.count};
    memcpy(link.tensors, list.items, list.count * sizeof *link.tensors);
    uint32_t index = set_intern(notes->load->store, &notes->tensor_index, &notes->tensor_lists, &link);
    return index == NO_INDEX ? -1 : add_named(notes, NOTE_TENSORS, &list.header, list.name_hash, index);
}

static int read_contexts(void *context, struct reader *reader, const uint8_t *record)
{
    struct notes *notes = context;
    struct list_record list;
    if (notes->load->model->capture.chip->has_wide_task_ids) {
        reader_skip(reader);
        return 0;
    }
    if (!decode_contexts(reader, record, &list))
        return 0;
    if (list.header.level == LEVEL_HCCL)
        return add_note(notes, NOTE_TRANSFER_CONTEXTS, &list.header,
                        load_u32(list.items, 0) | load_u32(list.items, sizeof(uint32_t)) << 16);
    uint32_t first = NO_INDEX;
    for (size_t i = list.count; i-- > 0;) {
        struct context_link link = {first, load_u32(list.items, i * sizeof(uint32_t))};
        first = set_intern(notes->load->store, &notes->context_index, &notes->context_lists, &link);
        if (first == NO_INDEX)
            return -1;
    }
    return add_named(notes, NOTE_CONTEXTS, &list.header, list.name_hash, first);
}

static int read_collective(void *context, struct reader *reader, const uint8_t *record)
{
    struct notes *notes = context;
    struct collective_record collective;
    if (!decode_collective(reader, record, &collective))
        return 0;
    return add_note(notes, NOTE_COLLECTIVE, &collective.header, (uint32_t)notes->collectives.count) ||
                   array_add(notes->load->store, &notes->collectives, collective)
               ? -1
               : 0;
}

static int read_transfer(void *context, struct reader *reader, const uint8_t *record)
{
    struct notes *notes = context;
    struct transfer_record transfer;
    if (!decode_transfer(reader, record, &transfer))
        return 0;
    return add_note(notes, NOTE_TRANSFER, &transfer.header, (uint32_t)notes->transfers.count) ||
                   array_add(notes->load->store, &notes->transfers, transfer)
               ? -1
               : 0;
}

static const struct note_stream {
    const char *kind;
    const struct record_format *format;
    int (*read)(void *context, struct reader *reader, const uint8_t *record);
} streams[NOTE_KINDS] = {
    [NOTE_OPERATOR] = {"compact.node_basic_info", &compact_format, read_operator},
    [NOTE_ATTRIBUTES] = {"compact.node_attr_info", &compact_format, read_attributes},
    [NOTE_TENSORS] = {"additional.tensor_info", &additional_format, read_tensors},
    [NOTE_CONTEXTS] = {"additional.context_id_info", &additional_format, read_contexts},
    [NOTE_COLLECTIVE] = {"compact.hccl_op_info", &compact_format, read_collective},
    [NOTE_TRANSFER_CONTEXTS] = {"additional.context_id_info", NULL, NULL},
    [NOTE_TRANSFER] = {"additional.hccl_info", &additional_format, read_transfer},
};

/* An operator with many tensors has several records of one name and time: the later one takes over the whole list. */
static int continue_tensors(struct notes *notes, struct note *note)
{
    const struct note *previous = previous_note(notes, NOTE_TENSORS, note);
    struct named named = notes->named.at[note->value];
    if (!previous || previous->tick != note->tick || notes->named.at[previous->value].name != named.name)
        return 0;
    struct tensor_link link = notes->tensor_lists.at[named.value];
    link.previous = notes->named.at[previous->value].value;
    named.value = set_intern(notes->load->store, &notes->tensor_index, &notes->tensor_lists, &link);
    note->value =
        named.value == NO_INDEX ? NO_INDEX : set_intern(notes->load->store, &notes->named_index, &notes->named, &named);
    return note->value == NO_INDEX ? -1 : 0;
}

static int hang_on_calls(struct notes *notes, enum note_kind kind)
{
    struct model *model = notes->load->model;
    struct note_list *list = &notes->kinds[kind];
    struct call_sweep sweep = {&notes->chains};
    uint64_t outside = 0;
    list->last_of_call = store_indexes(model->store, model->calls.count);
    if (!list->last_of_call || sort_notes(model->store, list->all.at, list->all.count))
        return -1;
    array_each(note, &list->all) {
        struct enclosure around;
        if (call_sweep_find(&sweep, note->thread, note->tick, &around))
            return -1;
        uint32_t call = kind >= NOTE_TRANSFER_CONTEXTS ? around.transfer : around.node;
        outside += call == NO_INDEX;
        if (call == NO_INDEX)
            continue;
        note->previous = list->last_of_call[call];
        list->last_of_call[call] = (uint32_t)(note - list->all.at);
        if (kind == NOTE_TENSORS && continue_tensors(notes, note))
            return -1;
    }
    call_sweep_free(&sweep);
    if (outside)
        ledger_add(&model->capture.host.ledger,
                   (struct finding){FINDING_RECORD_OUTSIDE_CALL, outside,
                                    .file = store_printf(model->store, "host/%s", streams[kind].kind)},
                   COUNTED("record") " in no launch of the same thread, and so describing no task",
                   WITH_PLURAL(outside));
    return 0;
}

int notes_read(struct notes *notes)
{
    if (call_chains_build(&notes->chains, notes->load->model))
        return -1;
    for (enum note_kind kind = 0; kind < NOTE_KINDS; kind++) {
        const struct note_stream *stream = &streams[kind];
        if (stream->read &&
            read_host_records(&notes->load->model->capture.host, stream->kind, stream->format, stream->read, notes))
            return -1;
        if (notes->kinds[kind].all.count && hang_on_calls(notes, kind))
            return -1;
    }
    return 0;
}

void notes_free(struct notes *notes)
{
    struct store *store = notes->load->store;
    for (enum note_kind kind = 0; kind < NOTE_KINDS; kind++) {
        array_free(store, &notes->kinds[kind].all);
        store_free(store, notes->kinds[kind].last_of_call);
    }
    call_chains_free(&notes->chains);
    array_free(store, &notes->named);
    array_free(store, &notes->operators);
    array_free(store, &notes->tensor_lists);
    array_free(store, &notes->context_lists);
    array_free(store, &notes->collectives);
    array_free(store, &notes->transfers);
    set_free(store, &notes->named_index);
    set_free(store, &notes->operator_index);
    set_free(store, &notes->tensor_index);
    set_free(store, &notes->context_index);
}
