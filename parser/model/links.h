/* A device among the other ranks of its groups: the collectives that it took part in, its links and its rank. */
#ifndef PARSER_MODEL_LINKS_H
#define PARSER_MODEL_LINKS_H

#include "parser/model/model.h"

/* One device's part in a collective. */
struct collective_run {
    int64_t start_ns, end_ns;
    string_id group, type;
};
typedef ARRAY(struct collective_run) collective_run_array;

struct collective_run run_of_collective(const struct model *model, const struct collective *collective);
/* In order of start, from its collectives, or else from the all-reduces of its step trace. -1 without memory. */
int collective_runs_list(const struct model *model, const struct device *device, collective_run_array *runs);

/* Sums the tasks of the device's collectives, or else the totals that the input gave. -1 without memory. */
int links_sum(const struct model *model, const struct device *device, link_total_array *sums);

/* A device's rank in the largest group that its collectives name, and that group's size; both NO_RANK if unknown. */
struct group_rank {
    int64_t rank, rank_count;
};
struct group_rank device_rank(const struct model *model, const struct device *device);

/* The rank of the process as its framework or its capture states it, or NO_RANK. */
int64_t model_rank(const struct model *model);

#endif
