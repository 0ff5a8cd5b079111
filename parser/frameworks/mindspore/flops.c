/* The operations that each run did, and their rate. */
#include "parser/frameworks/mindspore/rank.h"

#define MEGA 1e6

enum { FLOPS_DECIMALS = 9, SUMMARY_DECIMALS = 4 };

/* An operation a nanosecond is a GFLOPS. */
static double gigaflops(double operations, double ns)
{
    return ns > 0 || isnan(operations) ? operations / ns : 0;
}

static void flops_row(const struct table *table, size_t index, struct row *row)
{
    const struct rank *rank = table->context;
    const struct run *run = &rank->runs.at[index];
    struct flops flops = run->kind == RUN_COMPUTE ? rank->flops.at[index] : (struct flops){0};
    double ns = (double)(run->end_ns - run->start_ns);
    cell_text(row, op_of_run(rank, run)->name);
    cell_real_places(row, flops.cube / MEGA, FLOPS_DECIMALS);
    cell_real_places(row, gigaflops(flops.cube, ns), FLOPS_DECIMALS);
    cell_real_places(row, flops.vector / MEGA, FLOPS_DECIMALS);
    cell_real_places(row, gigaflops(flops.vector, ns), FLOPS_DECIMALS);
}

/* Rates are over the time of the runs whose operations were counted. */
static json_t *summary(const struct rank *rank)
{
    struct flops sum = {0};
    double ns = 0;
    for (size_t i = 0; i < rank->flops.count; i++) {
        const struct flops *flops = &rank->flops.at[i];
        if (isnan(flops->cube) && isnan(flops->vector))
            continue;
        sum.cube += isnan(flops->cube) ? 0 : flops->cube;
        sum.vector += isnan(flops->vector) ? 0 : flops->vector;
        ns += (double)(rank->runs.at[i].end_ns - rank->runs.at[i].start_ns);
    }
    return json_pack("{so so so so}", "cube_FLOPs", rounded_json(sum.cube / MEGA, SUMMARY_DECIMALS), "cube_FLOPS",
                     rounded_json(gigaflops(sum.cube, ns), SUMMARY_DECIMALS), "vec_FLOPs",
                     rounded_json(sum.vector / MEGA, SUMMARY_DECIMALS), "vec_FLOPS",
                     rounded_json(gigaflops(sum.vector, ns), SUMMARY_DECIMALS));
}

int write_flops(struct rank *rank)
{
    static const struct column columns[] = {
        COLUMN("op_full_name", TEXT),        COLUMN("MFLOPs(10^6 cube)", REAL),   COLUMN("GFLOPS(10^9 cube)", REAL),
        COLUMN("MFLOPs(10^6 vector)", REAL), COLUMN("GFLOPS(10^9 vector)", REAL),
    };
    struct table table = {
        .form = FORM(NULL, columns), .row_count = rank->flops.count, .write_row = flops_row, .context = rank};
    struct file_name summary_name = rank_file("flops_summary_#.json", rank->id);
    if (results_table(rank->results, rank_file("flops_#.txt", rank->id), &table))
        return -1;
    return rank->flops.count ? results_json(rank->results, summary_name, summary(rank))
                             : results_drop(rank->results, summary_name);
}
