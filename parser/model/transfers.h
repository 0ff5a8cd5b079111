/* The host's details of tasks that move data: the transfers of collectives, and asynchronous copies. */
#ifndef PARSER_MODEL_TRANSFERS_H
#define PARSER_MODEL_TRANSFERS_H

#include "parser/model/call_tree.h"
#include "parser/model/descriptions.h"

/* Starts with the first two set. */
struct transfers {
    struct load *load;
    const struct descriptions *descriptions;
    struct map launch_of_node;
    uint32_t indexed_call; /* the call whose records `by_context` holds, plus 1 */
    struct map by_context; /* to an index of the descriptions' transfers */
    ARRAY(struct copy_record) copies;
    struct map copy_by_instant;
};

int transfers_read_copies(struct transfers *transfers);
void transfers_free(struct transfers *transfers);

/* Adds a transfer to the model, and its collective if that is new. Returns its index, or NO_INDEX without memory. */
uint32_t transfers_add(struct transfers *transfers, const struct enclosure *around, uint64_t tick, uint16_t context,
                       uint32_t model_id);
/* Adds the next share of a copy to the model. *index stays as it is if the capture has no sizes. */
int transfers_add_copy(struct transfers *transfers, uint32_t thread, uint64_t tick, uint32_t *index);

/* Each copies what a record says. */
void describe_collective_launch(struct dictionary *dictionary, struct collective_launch *launch,
                                const struct collective_record *record);
void describe_transfer(struct dictionary *dictionary, struct transfer *transfer, const struct transfer_record *record);

#endif
