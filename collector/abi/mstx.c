/*
 * mstx, CANN's API for marks and ranges in named domains. Its library holds only a table of functions, which one tool
 * fills. Behind the collector's, mspti has a table of its own, and gets the calls while it asks for them.
 */
#include "collector/abi/abi.h"

#include "collector/marks.h"
#include "collector/session.h"
#include "common/bytes.h"

enum { CORE_MODULE = 1, DOMAIN_MODULE = 2 };
enum { TOOL_MSPTI = 2 };

typedef void (*mstx_function)(void);
/* Gives the addresses of a module's slots, which count from 1, and their number. */
typedef int mstx_getter(int module, mstx_function ***slots, unsigned *count);

static struct {
    atomic_bool is_enabled;
    void (*mark)(const char *text, void *stream);
    uint64_t (*range_start)(const char *text, void *stream);
    void (*range_end)(uint64_t id);
    void *(*domain_create)(const char *name);
    void (*domain_destroy)(void *domain);
    void (*domain_mark)(void *domain, const char *text, void *stream);
    uint64_t (*domain_range_start)(void *domain, const char *text, void *stream);
    void (*domain_range_end)(void *domain, uint64_t id);
} mspti;

/* As with the vendor's collector, a mark has one receiver. */
static bool goes_to_mspti(void)
{
    static atomic_flag told = ATOMIC_FLAG_INIT;
    if (!mspti.is_enabled)
        return false;
    if (marks_are_on() && !atomic_flag_test_and_set(&told))
        notice("mspti has asked for the mstx marks, so they are not in the capture");
    return true;
}

/* mspti gives the same handle for a name each time. */
static void *mspti_domain(const struct domain *domain)
{
    return mspti.domain_create(domain_name(domain));
}

static struct domain *create_domain(const char *name)
{
    if (session_is_inert())
        return NULL;
    return domain_create(name);
}

/* Ours last as long as the process. */
static void destroy_domain(struct domain *domain)
{
    if (domain && mspti.is_enabled)
        mspti.domain_destroy(mspti_domain(domain));
}

static void mark_in_domain(struct domain *domain, const char *text, void *stream)
{
    if (goes_to_mspti()) {
        if (domain)
            mspti.domain_mark(mspti_domain(domain), text, stream);
        else
            mspti.mark(text, stream);
    } else if (text && *text && domain_is_on(domain)) {
        struct mark mark = mark_now(EVENT_MARK, domain, stream);
        mark_report(&mark, text);
    }
}

static uint64_t start_range_in_domain(struct domain *domain, const char *text, void *stream)
{
    if (goes_to_mspti()) {
        if (domain)
            return mspti.domain_range_start(mspti_domain(domain), text, stream);
        return mspti.range_start(text, stream);
    }
    if (!text || !*text || !domain_is_on(domain))
        return 0;
    return range_begin(mark_now(EVENT_RANGE, domain, stream), text);
}

static void end_range_in_domain(struct domain *domain, uint64_t id)
{
    if (goes_to_mspti()) {
        if (domain)
            mspti.domain_range_end(mspti_domain(domain), id);
        else
            mspti.range_end(id);
    } else if (id && !session_is_inert()) {
        range_end(id);
    }
}

static void mark_without_domain(const char *text, void *stream)
{
    mark_in_domain(NULL, text, stream);
}

static uint64_t start_range_without_domain(const char *text, void *stream)
{
    return start_range_in_domain(NULL, text, stream);
}

static void end_range_without_domain(uint64_t id)
{
    end_range_in_domain(NULL, id);
}

static int fill_slots(mstx_getter *getter, int module, const mstx_function *functions, unsigned count)
{
    mstx_function **slots = NULL;
    unsigned slot_count = 0;
    if (getter(module, &slots, &slot_count) || !slots)
        return FAILED;
    for (unsigned i = 1; i <= MIN(count, slot_count); i++)
        if (slots[i])
            *slots[i] = functions[i - 1];
    return 0;
}

EXPORT int InitInjectionMstx(mstx_getter *getter)
{
    static const mstx_function core[] = {
        (mstx_function)mark_without_domain,
        (mstx_function)start_range_without_domain,
        (mstx_function)end_range_without_domain,
    };
    static const mstx_function domains[] = {
        (mstx_function)create_domain,         (mstx_function)destroy_domain,      (mstx_function)mark_in_domain,
        (mstx_function)start_range_in_domain, (mstx_function)end_range_in_domain,
    };
    if (!getter || fill_slots(getter, CORE_MODULE, core, COUNT_OF(core)))
        return FAILED;
    /* An older mstx has no domains. */
    fill_slots(getter, DOMAIN_MODULE, domains, COUNT_OF(domains));
    return 0;
}

/* The counts include the unused slot 0, and the core module has a slot for the tool's id, as in the vendor's tables. */
static int get_mspti_slots(int module, mstx_function ***slots, unsigned *count)
{
    static mstx_function tool_id;
    static mstx_function *core[] = {
        NULL,
        (mstx_function *)&mspti.mark,
        (mstx_function *)&mspti.range_start,
        (mstx_function *)&mspti.range_end,
        &tool_id,
        NULL,
    };
    static mstx_function *domains[] = {
        NULL,
        (mstx_function *)&mspti.domain_create,
        (mstx_function *)&mspti.domain_destroy,
        (mstx_function *)&mspti.domain_mark,
        (mstx_function *)&mspti.domain_range_start,
        (mstx_function *)&mspti.domain_range_end,
        NULL,
    };
    if (module != CORE_MODULE && module != DOMAIN_MODULE)
        return FAILED;
    *slots = module == CORE_MODULE ? core : domains;
    *count = COUNT_OF(core);
    return 0;
}

EXPORT void ProfRegisterMstxFunc(int (*fill)(mstx_getter *getter), int tool)
{
    if (fill && tool == TOOL_MSPTI)
        fill(get_mspti_slots);
}

EXPORT void ProfEnableMstxFunc(int tool)
{
    bool has_all = mspti.mark && mspti.range_start && mspti.range_end && mspti.domain_create && mspti.domain_destroy &&
                   mspti.domain_mark && mspti.domain_range_start && mspti.domain_range_end;
    mspti.is_enabled = tool == TOOL_MSPTI && has_all;
    if (tool == TOOL_MSPTI && !has_all)
        notice("mspti gets no mstx marks: it has not given a function for each of mstx's calls");
}
