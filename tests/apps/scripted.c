#include "tests/apps/scripted.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/sim/reports.h"

static int64_t expected;
static char *program, **script;

void check(int64_t result, const char *call)
{
    if (result != expected) {
        fprintf(stderr, "%s gave %" PRId64 ", expected %" PRId64 "\n", call, result, expected);
        abort();
    }
    expected = 0;
}

void *preloaded(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function) {
        fprintf(stderr, "no function %s\n", name);
        abort();
    }
    return function;
}

uint64_t number(const char *argument, int index)
{
    for (; index && argument; index--)
        argument = strchr(argument, ':') ? strchr(argument, ':') + 1 : NULL;
    return argument ? strtoull(argument, NULL, 0) : 0;
}

static void expect(const char *argument)
{
    expected = strtoll(argument, NULL, 0);
}

static void init(const char *config)
{
    CHECK(aclInit(*config ? config : NULL));
}

static void finalize(const char *unused)
{
    (void)unused;
    CHECK(aclFinalize());
}

static void open_device(const char *id)
{
    CHECK(aclrtSetDevice((int)number(id, 0)));
}

static void close_device(const char *id)
{
    CHECK(aclrtResetDevice((int)number(id, 0)));
}

/* COUNT:NAME */
static void run_kernels(const char *argument)
{
    for (uint64_t i = 0; i < number(argument, 0); i++)
        CHECK(rt_run_kernel(strchr(argument, ':') + 1, NULL));
}

/* Runs a kernel each millisecond, for ever, and prints its time. */
static void tick(const char *unused)
{
    (void)unused;
    for (;;) {
        run_kernels("1:Tick");
        printf("%" PRIu64 "\n", vnpu_now_ns());
        vnpu_sleep_until(vnpu_now_ns() + 1000000);
    }
}

/* Describes a graph of one kernel on device 0. */
static void load_graph(const char *kernel)
{
    struct rt_thread thread = {1, 0, vnpu_now_ns(), .unaging = true};
    report_event(&thread, CALL_MODEL_LOAD, 0, 1);
    report_task(&thread, &(struct vnpu_task){.engine = ENGINE_CUBE}, 0, kernel);
}

static void load_hccl(const char *unused)
{
    (void)unused;
    rt_load_hccl();
}

static void print_switches(const char *device)
{
    printf("switches %#" PRIx64 "\n", rt_switches(MODULE_RUNTIME, (uint32_t)number(device, 0)));
}

static void say(const char *text)
{
    puts(text);
}

static void print_variable(const char *name)
{
    puts(getenv(name) ? getenv(name) : "");
}

/* Says so, and waits for a line or the end of stdin. */
static void wait_for_test(const char *unused)
{
    (void)unused;
    puts("paused");
    for (char c = 0; c != '\n' && read(STDIN_FILENO, &c, 1) == 1;)
        continue;
}

static void configure(const char *settings)
{
    CHECK(vnpu_configure(settings));
}

static void change_folder(const char *folder)
{
    CHECK(chdir(folder));
}

static void end(const char *status)
{
    exit((int)number(status, 0));
}

static void die(const char *signal_number)
{
    raise((int)number(signal_number, 0));
}

/* The child does the verbs up to the next `exit`. The parent waits for it, and goes on after that one. */
static void fork_child(const char *unused)
{
    (void)unused;
    pid_t child = fork();
    if (child == 0)
        return;
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status);
    while (strcmp(*++script, "exit") != 0)
        continue;
}

/* The parent ends at once. */
static void detach(const char *unused)
{
    (void)unused;
    pid_t child = fork();
    if (child)
        _exit(child < 0);
}

/* A new image of this program does the rest. */
static void exec_rest(const char *unused)
{
    (void)unused;
    *script = program;
    CHECK(execv(program, script));
}

static void perform(const char *word);
static const char *exit_words[4];
static size_t exit_word_count;

static void perform_at_exit(void)
{
    perform(exit_words[--exit_word_count]);
}

/* As with any exit handlers, the last one given runs first. */
static void at_exit(const char *word)
{
    CHECK(exit_word_count == COUNT_OF(exit_words) || atexit(perform_at_exit));
    exit_words[exit_word_count++] = word;
}

static const struct verb verbs[] = {
    {"expect", expect},
    {"init", init},
    {"finalize", finalize},
    {"device", open_device},
    {"reset", close_device},
    {"kernels", run_kernels},
    {"tick", tick},
    {"graph", load_graph},
    {"hccl", load_hccl},
    {"switches", print_switches},
    {"say", say},
    {"getenv", print_variable},
    {"pause", wait_for_test},
    {"sim", configure},
    {"cd", change_folder},
    {"exit", end},
    {"at-exit", at_exit},
    {"raise", die},
    {"fork", fork_child},
    {"detach", detach},
    {"exec", exec_rest},
    {0},
};

static const struct verb *find_verb(const char *word, size_t length)
{
    const struct verb *lists[] = {verbs,        producer_verbs, profiling_verbs,  other_caller_verbs,
                                  ending_verbs, disk_verbs,     descriptor_verbs, device_task_verbs};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct verb *verb = lists[i]; verb->name; verb++)
            if (strlen(verb->name) == length && memcmp(verb->name, word, length) == 0)
                return verb;
    fprintf(stderr, "unknown verb %s\n", word);
    abort();
}

static void perform(const char *word)
{
    size_t length = strcspn(word, "=");
    find_verb(word, length)->run(word + length + (word[length] == '='));
}

int main(int argc, char **argv)
{
    (void)argc;
    setvbuf(stdout, NULL, _IOLBF, 0);
    program = argv[0];
    for (script = argv + 1; *script; script++)
        perform(*script);
    return 0;
}
