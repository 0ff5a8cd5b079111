/* How a task's counters lie in its device's pmu_words: most fit 32 bits, which halves the model's largest array. */
#ifndef PARSER_MODEL_COUNTERS_H
#define PARSER_MODEL_COUNTERS_H

#include "parser/model/load.h"
#include "parser/model/pmu.h"

/* An entry is this word, then the cycles and the counters of one side, then for a MIX kernel those of the other. */
struct counters_head {
    uint32_t side : 1;
    uint32_t is_mix : 1, has_partner : 1, overflowed : 1;
    uint32_t on_vector_cores : 1; /* on a chip with one side: from the vector cores' own scheduler */
    uint32_t is_wide : 1;         /* values take two words */
    uint32_t count : 4;           /* of counters */
    uint32_t partner_records : 22;
};

struct task_counters {
    struct counters_head head;
    struct pmu_counts lead, partner;
};

static inline const uint32_t *load_counts(const uint32_t *words, struct counters_head head, struct pmu_counts *counts)
{
    uint64_t values[1 + PMU_COUNTERS] = {0};
    for (size_t i = 0; i <= head.count; i++)
        values[i] = head.is_wide ? load_u64(words, i * sizeof(uint64_t)) : words[i];
    memcpy(counts, values, sizeof *counts);
    return words + ((1 + head.count) << head.is_wide);
}

/* `partner` is set only if the head says so. */
static inline void counters_load(const struct device *device, uint32_t entry, struct task_counters *counters)
{
    const uint32_t *words = device->pmu_words.at + entry;
    memcpy(&counters->head, words, sizeof counters->head);
    words = load_counts(words + 1, counters->head, &counters->lead);
    if (counters->head.has_partner)
        load_counts(words, counters->head, &counters->partner);
}

/* The cycles of the leading side alone. */
static inline uint64_t counters_cycles(const struct device *device, uint32_t entry, struct counters_head *head)
{
    const uint32_t *words = device->pmu_words.at + entry;
    memcpy(head, words, sizeof *head);
    return head->is_wide ? load_u64(words, sizeof *words) : words[1];
}

/* One side of one task, ready for its columns. */
struct side_counts {
    const struct pmu_counts *counts; /* NULL if the side ran and its counts are not known */
    double time_us;
};
void pmu_take_sides(const struct model *model, const struct device *device, const struct task *task,
                    const struct task_counters *counters, struct side_counts sides[PMU_SIDES]);

static inline double pmu_weighted_sum(const struct pmu_column *column, const struct pmu_counts *counts)
{
    double sum = 0;
    for (unsigned i = 0; i < column->term_count; i++)
        sum += column->terms[i].weight * (double)counts->counters[column->terms[i].counter];
    return sum;
}

/* Appends an entry, and returns its place, which is never 0; 0 without memory. It sets head.is_wide itself. */
uint32_t counters_save(struct store *store, struct device *device, struct task_counters *counters);

/* Settles records that were decoded and belong to no task. */
void skip_homeless_counters(struct source *source, uint64_t count);

/* HWTS chips give a counter record no time: see counter_order.c. */
int attach_counters_in_order(struct load *load, struct device *device, struct source *source,
                             const struct log_family *family);

#endif
