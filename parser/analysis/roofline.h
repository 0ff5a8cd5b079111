/* Where a kernel stands under the chip's roofs: its work, the cores that it uses, and what limits it. */
#ifndef PARSER_ANALYSIS_ROOFLINE_H
#define PARSER_ANALYSIS_ROOFLINE_H

#include "parser/analysis/flop.h"
#include "parser/analysis/peaks.h"

/* What the user says of one run of a kernel. */
struct stated_work {
    /* As --name takes it. NULL stands for the longest of the shown kernels, best one whose shapes do not tell. */
    const char *pattern;
    bool is_bytes; /* else FLOP */
    double amount;
    bool is_used; /* set by ask_peaks: some kernel matches */
};

struct roofline {
    /* From the user. */
    double given_peaks[PEAK_COUNT]; /* 0 if not given */
    struct stated_work stated[MOST_CHOICES];
    size_t stated_count;

    /* Set by ask_peaks. */
    struct peaks peaks;
    struct op_work *works; /* by op */
    uint8_t *stated_parts; /* by op: a bit for FLOP and one for bytes. NULL if nothing is stated */
};

/* Figures are those of a mean run, and NAN where they are not known. */
struct placement {
    double ns, flop, bytes;
    const char *flop_source, *bytes_source; /* NULL with NAN */
    enum peak compute_peak, roof;           /* the roof is the one over this kernel, or PEAK_COUNT */
    double least_ns;                        /* at that roof */
    double compute_share, memory_share;     /* the second is of device memory's rate, so a cache can lift it above 1 */
    enum pmu_side side;
    double cores, cores_used; /* of that side; the second is the mean over the kernel's whole time */
    double cores_working;     /* the same without the time that any kernel takes to start */
};

struct placement roofline_place(const struct model *model, const struct roofline *roofline, uint32_t op,
                                const struct usage *usage, const struct readings *readings);

/* Whether it runs on an AI core. Collectives and the AI CPU have other roofs. */
bool op_has_roof(const struct model *model, const struct op *op);

/* Whether it works at 80% of a peak or more. */
bool placement_is_at_roof(const struct placement *placement);
/* Whether about half of the cores, or more, have nothing to do. */
bool placement_leaves_cores_idle(const struct placement *placement);

/* The arithmetic of all cube kernels, and the time that it would take at the peak. 0 if too much is unknown. */
struct cube_total {
    double flop, least_ns;
    int64_t operators_ns; /* of all kinds */
};
struct cube_total roofline_cube_total(const struct roofline *roofline, const struct tallies *tallies);

#endif
