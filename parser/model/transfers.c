#include "parser/model/transfers.h"

static uint64_t instant_key(uint32_t thread, uint64_t tick)
{
    return hash_mix(thread) ^ tick;
}

static int add_copy_record(void *context, struct reader *reader, const uint8_t *record)
{
    struct transfers *transfers = context;
    struct store *store = transfers->load->store;
    struct copy_record copy;
    if (!decode_copy(reader, record, &copy))
        return 0;
    if (map_put(store, &transfers->copy_by_instant, instant_key(copy.header.thread, copy.header.tick),
                (uint32_t)transfers->copies.count) ||
        array_add(store, &transfers->copies, copy))
        return -1;
    return 0;
}

int transfers_read_copies(struct transfers *transfers)
{
    return read_host_records(&transfers->load->model->capture.host, "compact.memcpy_info", &compact_format,
                             add_copy_record, transfers);
}

/*
 * A copy's record has the thread and time of its tasks. A large copy is several tasks, of which each takes as many
 * bytes as one can move. From the vendor's published parser; unconfirmed.
 */
int transfers_add_copy(struct transfers *transfers, uint32_t thread, uint64_t tick, uint32_t *index)
{
    struct model *model = transfers->load->model;
    if (!transfers->copies.count)
        return 0;
    struct copy copy = {.direction = COPY_OTHER};
    uint32_t found = map_get(&transfers->copy_by_instant, instant_key(thread, tick));
    if (found != NO_INDEX && transfers->copies.at[found].bytes) {
        struct copy_record *record = &transfers->copies.at[found];
        copy.bytes = MIN(record->bytes, record->most_per_task);
        if (copy_direction_name(record->direction))
            copy.direction = record->direction;
        record->bytes -= copy.bytes;
    }
    copy.direction_name =
        intern(&model->strings, copy.direction == COPY_OTHER ? "other" : copy_direction_name(copy.direction));
    *index = (uint32_t)model->copies.count;
    return array_add(model->store, &model->copies, copy);
}

static const struct description *first_description(const struct descriptions *descriptions, enum description_kind kind,
                                                   uint32_t call)
{
    const struct description *description = last_description(descriptions, kind, call);
    while (description && previous_description(descriptions, kind, description))
        description = previous_description(descriptions, kind, description);
    return description;
}

void describe_collective_launch(struct dictionary *dictionary, struct collective_launch *launch,
                                const struct collective_record *record)
{
    launch->group = dictionary_name(dictionary, record->group_hash);
    launch->algorithm = dictionary_name(dictionary, record->algorithm_hash);
    launch->group_hash = record->group_hash;
    launch->count = record->count;
    launch->data_type = record->data_type;
    launch->relay = record->relay;
    launch->retry = record->retry;
}

static struct collective_launch describe_collective(struct transfers *transfers, uint32_t node, uint32_t model_id)
{
    const struct model *model = transfers->load->model;
    const struct descriptions *descriptions = transfers->descriptions;
    const struct description *named = first_description(descriptions, DESCRIBES_OPERATOR, node),
                             *details = first_description(descriptions, DESCRIBES_COLLECTIVE, node);
    struct collective_launch launch = {.name = model->sites.at[model->calls.at[node].site].item,
                                       .call = node,
                                       .model_id = model_id,
                                       .data_type = HCCL_ABSENT};
    if (named)
        launch.type = descriptions->operators.at[descriptions->named.at[named->value].value].type;
    if (details)
        describe_collective_launch(&transfers->load->dictionary, &launch,
                                   &descriptions->collectives.at[details->value]);
    return launch;
}

static int index_contexts(struct transfers *transfers, uint32_t call)
{
    const struct descriptions *descriptions = transfers->descriptions;
    if (transfers->indexed_call == call + 1)
        return 0;
    transfers->indexed_call = call + 1;
    map_free(transfers->load->store, &transfers->by_context);
    for (const struct description *description = last_description(descriptions, DESCRIBES_TRANSFER, call); description;
         description = previous_description(descriptions, DESCRIBES_TRANSFER, description))
        if (map_put(transfers->load->store, &transfers->by_context,
                    descriptions->transfers.at[description->value].context, description->value))
            return -1;
    return 0;
}

/* Without contexts a call has one record as a rule. Of several, a task takes the last that was made by its time. */
static uint32_t record_at(const struct descriptions *descriptions, uint32_t call, uint64_t tick)
{
    const struct description *description = last_description(descriptions, DESCRIBES_TRANSFER, call);
    while (description && description->tick > tick &&
           previous_description(descriptions, DESCRIBES_TRANSFER, description))
        description = previous_description(descriptions, DESCRIBES_TRANSFER, description);
    return description ? description->value : NO_INDEX;
}

void describe_transfer(struct dictionary *dictionary, struct transfer *transfer, const struct transfer_record *record)
{
    transfer->is_described = true;
    transfer->name = dictionary_name(dictionary, record->name_hash);
    transfer->group = dictionary_name(dictionary, record->group_hash);
    transfer->group_hash = record->group_hash;
    transfer->notify_id = record->notify_id;
    transfer->bytes = record->bytes;
    transfer->estimated_us = record->estimated_us;
    transfer->local_rank = record->local_rank;
    transfer->remote_rank = record->remote_rank;
    transfer->rank_count = record->rank_count;
    transfer->plane = record->plane;
    transfer->data_type = record->data_type;
    transfer->link_type = record->link_type;
    transfer->transport_type = record->transport_type;
    transfer->rdma_type = record->rdma_type;
}

uint32_t transfers_add(struct transfers *transfers, const struct enclosure *around, uint64_t tick, uint16_t context,
                       uint32_t model_id)
{
    struct model *model = transfers->load->model;
    uint32_t launch = map_intern(model->store, &transfers->launch_of_node, around->node, &model->collective_launches,
                                 describe_collective(transfers, around->node, model_id));
    if (launch == NO_INDEX || (context != NO_CONTEXT && index_contexts(transfers, around->transfer)))
        return NO_INDEX;
    const struct call_site *site = &model->sites.at[model->calls.at[around->transfer].site];
    struct transfer transfer = {.launch = launch, .is_master = strcmp(model_text(model, site->mode), "master") == 0};
    uint32_t record;
    if (context == NO_CONTEXT)
        record = record_at(transfers->descriptions, around->transfer, tick);
    else
        record = map_get(&transfers->by_context, context);
    if (record != NO_INDEX) {
        describe_transfer(&transfers->load->dictionary, &transfer, &transfers->descriptions->transfers.at[record]);
        struct collective_launch *collective = &model->collective_launches.at[launch];
        collective->rank_count = MAX(collective->rank_count, transfer.rank_count);
    }
    return array_add(model->store, &model->transfers, transfer) ? NO_INDEX : (uint32_t)model->transfers.count - 1;
}

void transfers_free(struct transfers *transfers)
{
    struct store *store = transfers->load->store;
    map_free(store, &transfers->launch_of_node);
    map_free(store, &transfers->by_context);
    map_free(store, &transfers->copy_by_instant);
    array_free(store, &transfers->copies);
}
