/*
 * A job that hangs: ranks wait in a collective that another never enters. That rank may wait in a collective of another
 * group, so the one to name is a rank that the others wait for and that itself waits in none.
 */
#include "parser/ranks/comparison.h"

/* The state of one group in which some rank waits. */
struct standstill {
    const struct job_group *group;
    const struct open_collective *collective;
    const struct rank *waiter; /* the first */
    struct number_list waiting;
    struct number_list absent;  /* did not arrive */
    const struct rank *stuck;   /* the first of those that has a capture, and waits in no collective */
    struct number_list unknown; /* those that left no capture */
    bool was_passed;            /* a rank finished the collective, so the others' profiles were merely cut off */
};

static const struct open_collective *open_in(const struct rank *rank, uint32_t group)
{
    array_each(open, &rank->open_collectives)
        if (open->group == group)
            return open;
    return NULL;
}

static const struct group_member *member_in(const struct job *job, const struct rank *rank, uint32_t group)
{
    array_each(index, &rank->members)
        if (job->members.at[*index].group == group)
            return &job->members.at[*index];
    return NULL;
}

static bool is_known_in(const struct rank *rank, uint32_t group)
{
    array_each(own, &rank->tallies)
        if (own->group == group)
            return true;
    return false;
}

/* Whether a rank finished more of the group's collectives than the one that waits. */
static bool has_passed(const struct job *job, const struct rank *rank, const struct rank *waiter, uint32_t group)
{
    const struct group_member *own = member_in(job, rank, group), *waiting = member_in(job, waiter, group);
    if (!own || !waiting || !own->is_matched || !waiting->is_matched || job->is_cut)
        return false;
    return own->shift + (int64_t)own->collectives.count > waiting->shift + (int64_t)waiting->collectives.count;
}

static void count_absent(const struct job *job, struct standstill *standstill, const struct rank *rank)
{
    number_list_add(&standstill->absent, rank->id, rank->id);
    standstill->was_passed |= has_passed(job, rank, standstill->waiter, standstill->collective->group);
    if (rank->open_collectives.count)
        return;
    if (!standstill->stuck || (rank->last_kernel_is_open && !standstill->stuck->last_kernel_is_open))
        standstill->stuck = rank;
}

/* A group that the framework does not list has all ranks if it is as large as the job. */
static bool is_whole_job(const struct job *job, const struct job_group *group, const rank_pointer *ranks)
{
    return !group->ranks.count && group->size >= MAX(job->rank_count, ranks[job->ranks.count - 1]->id + 1);
}

static void list_unknown(const struct job *job, struct standstill *standstill, const rank_pointer *ranks)
{
    const struct job_group *group = standstill->group;
    if (job->is_renumbered)
        return;
    array_each(id, &group->ranks)
        if (!job_rank(job, *id))
            number_list_add(&standstill->unknown, *id, *id);
    if (is_whole_job(job, group, ranks))
        list_missing_ranks(job, ranks, group->size, &standstill->unknown);
}

static struct standstill examine(const struct job *job, const rank_pointer *ranks, const struct rank *waiter,
                                 const struct open_collective *collective)
{
    const struct job_group *group = &job->groups.at[collective->group];
    struct standstill standstill = {.group = group, .collective = collective, .waiter = waiter};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = ranks[i];
        if (open_in(rank, collective->group))
            number_list_add(&standstill.waiting, rank->id, rank->id);
        else if (is_whole_job(job, group, ranks) || group_lists(group, rank->id) ||
                 is_known_in(rank, collective->group))
            count_absent(job, &standstill, rank);
    }
    list_unknown(job, &standstill, ranks);
    return standstill;
}

/* Profiling may simply have stopped within a collective. Then it was open no longer than its like take anyway. */
static bool was_cut_off(const struct standstill *standstill)
{
    enum { USUAL_FACTOR = 2 };
    const struct open_collective *open = standstill->collective;
    if (standstill->was_passed)
        return true;
    array_each(own, &standstill->waiter->tallies)
        if (own->group == open->group && open->open_ns != UNKNOWN && open->open_ns < USUAL_FACTOR * own->tally.most_ns)
            return !standstill->stuck || !standstill->stuck->last_kernel_is_open;
    return false;
}

/* How near a standstill is to the cause of the hang. */
static int nearness(const struct standstill *standstill)
{
    if (standstill->stuck)
        return 3;
    if (standstill->unknown.count)
        return 2;
    return !standstill->absent.count;
}

static void describe_stuck_rank(struct text *message, const struct standstill *standstill)
{
    const struct rank *rank = standstill->stuck;
    text_printf(message, " %s %s did not arrive.", by_count(standstill->absent.count, "Rank", "Ranks"),
                standstill->absent.text);
    if (!rank->last_kernel)
        text_printf(message, " No kernel of rank %" PRId64 " is known.", rank->id);
    else if (rank->last_kernel_is_open)
        text_printf(message, " The last kernel of rank %" PRId64 ", %.200s, started and never ended.", rank->id,
                    rank->last_kernel);
    else
        text_printf(message, " The last kernel of rank %" PRId64 ", %.200s, ended, and its host launched no other.",
                    rank->id, rank->last_kernel);
}

static void blame(struct report_finding *finding, struct text *message, const struct standstill *standstill)
{
    const struct number_list *unknown = &standstill->unknown;
    if (standstill->stuck) {
        finding->rank = standstill->stuck->id;
        finding->device = standstill->stuck->device;
        finding->action = "Take a stack of that rank's process (py-spy dump), and read its log for an exception or a "
                          "branch that skips the collective.";
        if (standstill->stuck->last_kernel_is_open)
            finding->action = "Debug that kernel with its inputs, and read that device's log (plog) for an AI Core "
                              "error or a timeout. The other ranks only wait.";
        describe_stuck_rank(message, standstill);
    } else if (unknown->count) {
        if (unknown->count <= standstill->waiting.count)
            finding->rank = unknown->first;
        finding->action = "Find out from the launcher's and the kernel's logs whether that process crashed or was "
                          "killed. If it has a capture, report on a folder that holds all ranks.";
        text_printf(message, " %s %s left no capture here, so %s did not arrive, and its last kernel is unknown.",
                    by_count(unknown->count, "Rank", "Ranks"), unknown->text,
                    by_count(unknown->count, "it is the one that", "one of them"));
    } else if (standstill->absent.count) {
        finding->rank = standstill->absent.first;
        finding->action = "Make all ranks call their collectives in the same order.";
        text_printf(message, " Rank %" PRId64 " did not arrive: it waits in a collective of another group.",
                    finding->rank);
    } else if (standstill->waiting.count < standstill->group->size) {
        finding->action = "Report on a folder that holds the captures of all ranks.";
        text_add(message, " The group's other ranks are not in this input.");
    } else {
        finding->action = "Check that all ranks call it with the same type and size, and that their links are up.";
        text_add(message, " No rank of the group is known to be absent.");
    }
}

static void name_hang(struct diagnosis *diagnosis, const struct standstill *standstill)
{
    const struct job *job = diagnosis->job;
    const char *name = job_text(job, standstill->collective->name), *last_kernel = NULL;
    if (standstill->stuck)
        last_kernel = standstill->stuck->last_kernel;
    struct report_finding finding = {
        .code = "hang",
        .rank = UNKNOWN,
        .device = UNKNOWN,
        .subject = name,
        .evidence = {TEXT_EVIDENCE("collective", name), TEXT_EVIDENCE("group", job_text(job, standstill->group->name)),
                     TEXT_EVIDENCE("waiting_ranks", standstill->waiting.text),
                     TEXT_EVIDENCE("absent_ranks", standstill->absent.text),
                     TEXT_EVIDENCE("ranks_without_capture", standstill->unknown.text),
                     TEXT_EVIDENCE("last_kernel", last_kernel)},
    };
    struct text message = {0};
    text_printf(&message, "%s %s %s in %.200s of %s", by_count(standstill->waiting.count, "Rank", "Ranks"),
                standstill->waiting.text, by_count(standstill->waiting.count, "waits", "wait"), name,
                group_title(job, standstill->group).text);
    const struct rank_step *step = rank_step_at(standstill->waiter, standstill->collective->start_ns);
    if (step)
        text_printf(&message, ", in or after step %" PRId64, step->id);
    text_add(&message, ". It had not ended when profiling stopped.");
    blame(&finding, &message, standstill);
    report_finding(diagnosis->report, finding, "%s", text_string(&message));
    text_free(&message);
}

int find_hang(struct diagnosis *diagnosis)
{
    const struct job *job = diagnosis->job;
    const rank_pointer *ranks = ranks_in_order(job);
    bool *is_examined = store_alloc(job->store, job->groups.count + 1, sizeof *is_examined);
    if (!ranks || !is_examined)
        return -1;
    struct standstill cause = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        array_each(open, &ranks[i]->open_collectives) {
            if (is_examined[open->group])
                continue;
            is_examined[open->group] = true;
            struct standstill standstill = examine(job, ranks, ranks[i], open);
            if (!was_cut_off(&standstill) && (!cause.group || nearness(&standstill) > nearness(&cause)))
                cause = standstill;
        }
    }
    if (!cause.group)
        return 0;
    name_hang(diagnosis, &cause);
    /* That the waiting ranks' tasks never ended is said with that. */
    KEEP_IF(&diagnosis->job->findings, finding,
            !job->ranks.at[finding->rank].open_collectives.count ||
                strcmp(job_text(job, finding->code), "never-ended") != 0);
    return 0;
}
