/* Verbs for the APIs with which a program profiles itself: ours, aclprof, msproftx and mstx. */
#include "tests/apps/scripted.h"

static void start(const char *options)
{
    CHECK(CALL(int, "npuprof_start", (const char *))(*options ? options : NULL));
}

static void stop(const char *unused)
{
    (void)unused;
    CHECK(CALL(int, "npuprof_stop", (void))());
}

static void print_path(const char *unused)
{
    (void)unused;
    puts(CALL(const char *, "npuprof_capture_path", (void))());
}

static void print_fault(const char *unused)
{
    (void)unused;
    puts(CALL(const char *, "npuprof_last_fault", (void))());
}

static int32_t start_on_command(uint32_t kind, void *command, uint32_t length)
{
    (void)kind;
    (void)length;
    enum { TYPE_AT = 280, START = 1 };
    if (load_u32(command, TYPE_AT) == START) {
        printf("%d\n", CALL(int, "npuprof_start", (const char *))(NULL));
        print_fault(NULL);
    }
    return 0;
}

/* Registers a component that calls npuprof_start when it is started. */
static void start_in_callback(const char *unused)
{
    enum { OPERATORS_MODULE = 63 };
    (void)unused;
    CHECK(MsprofRegisterCallback(OPERATORS_MODULE, start_on_command));
}

static void step(const char *unused)
{
    (void)unused;
    CALL(void, "npuprof_step", (void))();
}

static void mark(const char *text)
{
    CALL(void, "npuprof_mark", (const char *))(text);
}

static void range(const char *text)
{
    uint64_t id = CALL(uint64_t, "npuprof_range_begin", (const char *))(text);
    CHECK(rt_run_kernel("InRange", NULL));
    CALL(void, "npuprof_range_end", (uint64_t))(id);
}

static struct {
    uint32_t count, devices[65], metrics;
    uint64_t switches;
} config;

static void acl_init(const char *folder)
{
    CHECK(ProfAclInit(0, folder, (uint32_t)strlen(folder)));
}

/* KEY:TEXT */
static void acl_set(const char *argument)
{
    const char *text = strchr(argument, ':') + 1;
    CHECK(CALL(int32_t, "ProfAclSetConfig", (uint32_t, const char *, size_t))((uint32_t)number(argument, 0), text,
                                                                              strlen(text)));
}

/* SWITCHES:METRICS:DEVICE */
static void acl_config(const char *argument)
{
    enum { HOST = 64 };
    CHECK(CALL(int32_t, "ProfAclDrvGetDevNum", (void))() < 1);
    config.count = 2;
    config.devices[0] = (uint32_t)number(argument, 2);
    config.devices[1] = HOST;
    config.metrics = (uint32_t)number(argument, 1);
    config.switches = number(argument, 0);
}

/* Warmup, Start, Stop, Finalize or RegisterDeviceCallback. Before any acl-config, the config is NULL. */
static void acl_call(const char *call)
{
    char name[64];
    snprintf(name, sizeof name, "ProfAcl%s", call);
    CHECK(CALL(int32_t, name, (uint32_t, const void *))(0, config.count ? &config : NULL));
}

static void acl_features(const char *unused)
{
    (void)unused;
    size_t count;
    const char *list;
    CHECK(CALL(int32_t, "ProfAclGetCompatibleFeaturesV2", (size_t *, const char **))(&count, &list));
    for (const char *at = list; at < list + 272 * count; at += 272)
        printf("%s %s %s %s %s %d\n", at + 8, at + 80, at + 96, at + 112, at + 128, at[144] != '\0');
}

/* INDEX:TAG */
static void acl_step(const char *argument)
{
    CHECK(CALL(int32_t, "profSetStepInfo", (uint64_t, uint16_t, void *))(number(argument, 0),
                                                                         (uint16_t)number(argument, 1), NULL));
}

static void cycles(const char *count)
{
    for (uint64_t i = 0; i < number(count, 0); i++) {
        i % 2 ? acl_call("Start") : start("");
        CHECK(rt_run_kernel("InCycle", NULL));
        i % 2 ? acl_call("Stop") : stop("");
    }
}

static void stamps(const char *text)
{
    void *stamp = CALL(void *, "ProfAclCreateStamp", (void))();
    uint32_t id;
    CHECK(CALL(int32_t, "ProfAclSetStampTraceMessage", (void *, const char *, uint32_t))(stamp, text,
                                                                                         (uint32_t)strlen(text)));
    CHECK(CALL(int32_t, "ProfAclSetStampCategory", (void *, uint32_t))(stamp, 7));
    CHECK(CALL(int32_t, "ProfAclMark", (void *))(stamp));
    CHECK(CALL(int32_t, "ProfAclPush", (void *))(stamp));
    CHECK(CALL(int32_t, "ProfAclRangeStart", (void *, uint32_t *))(stamp, &id));
    CALL(void, "ProfAclDestroyStamp", (void *))(stamp);
    CHECK(CALL(int32_t, "ProfAclPop", (void))());
    CHECK(CALL(int32_t, "ProfAclRangeStop", (uint32_t))(id));
    CHECK(CALL(int32_t, "ProfAclMarkEx", (const char *, size_t, void *))(text, strlen(text), NULL));
}

static struct {
    void (*mark)(const char *, void *);
    uint64_t (*range_start)(const char *, void *);
    void (*range_end)(uint64_t);
    void *(*domain_create)(const char *);
    void (*domain_destroy)(void *);
    void (*domain_mark)(void *, const char *, void *);
    uint64_t (*domain_range_start)(void *, const char *, void *);
    void (*domain_range_end)(void *, uint64_t);
} mstx;

static int get_mstx_table(int module, void ***table, unsigned *size)
{
    static void *core[] = {NULL, &mstx.mark, &mstx.range_start, &mstx.range_end};
    static void *domains[] = {NULL,
                              &mstx.domain_create,
                              &mstx.domain_destroy,
                              &mstx.domain_mark,
                              &mstx.domain_range_start,
                              &mstx.domain_range_end};
    *table = module == 1 ? core : domains;
    *size = module == 1 ? 3 : 5;
    return 0;
}

/* A mark in the default domain, and a range on a stream in the domain "comm". */
static void use_mstx(const char *text)
{
    void *stream;
    CHECK(CALL(int, "InitInjectionMstx", (void *))(get_mstx_table));
    CHECK(aclrtCreateStream(&stream));
    void *domain = mstx.domain_create("comm");
    mstx.mark(text, NULL);
    mstx.domain_range_end(domain, mstx.domain_range_start(domain, "exchange", stream));
    mstx.domain_destroy(domain);
    CHECK(aclrtDestroyStream(stream));
}

const struct verb profiling_verbs[] = {
    {"start", start},
    {"stop", stop},
    {"path", print_path},
    {"step", step},
    {"mark", mark},
    {"range", range},
    {"acl-init", acl_init},
    {"acl-set", acl_set},
    {"acl", acl_call},
    {"acl-step", acl_step},
    {"acl-config", acl_config},
    {"acl-features", acl_features},
    {"cycles", cycles},
    {"stamps", stamps},
    {"mstx", use_mstx},
    {"fault", print_fault},
    {"start-in-callback", start_in_callback},
    {0},
};
