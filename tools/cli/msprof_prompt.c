/* The prompt of msprof --dynamic=on. Scripts that drive it wait for the vendor's answers, so it gives those too. */
#include <string.h>
#include <sys/wait.h>

#include "channels/threads.h"
#include "tools/cli/msprof_collect.h"

#define CHECK_PERIOD_NS (50 * MILLISECOND_NS)
enum { WORD_BYTES = 16 };

/* Asks until a line has a word, and gives the first. Returns false at the end of stdin. */
static bool ask_for_word(char word[WORD_BYTES])
{
    char line[256];
    do {
        fputs("(msprof) ", stdout);
        fflush(stdout);
        if (!fgets(line, sizeof line, stdin))
            return false;
    } while (sscanf(line, "%15s", word) != 1);
    return true;
}

static bool has_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

/* A script may send its start before the program has initialised CANN. */
static void await_listener(pid_t child)
{
    while (!ctl_has_listener(child) && !has_ended(child))
        sleep_ns(CHECK_PERIOD_NS);
}

static bool send_command(uint64_t pid, enum ctl_verb verb, const char *settings)
{
    struct error error;
    const char *name = verb == CTL_START ? "start" : "stop";
    if (ctl_send(pid, verb, settings, &error)) {
        printf("%s\n[ERROR] dynamic profiling %s failed......\n", error.text, name);
        return false;
    }
    printf("dynamic profiling %s success......\n", name);
    return true;
}

void msprof_prompt(uint64_t pid, bool is_child, const char *settings)
{
    bool is_recording = false;
    char word[WORD_BYTES];
    while (ask_for_word(word) && strcmp(word, "quit") != 0 && strcmp(word, "q") != 0) {
        if (strcmp(word, "start") == 0) {
            if (is_child)
                await_listener((pid_t)pid);
            is_recording |= send_command(pid, CTL_START, settings);
        } else if (strcmp(word, "stop") == 0) {
            is_recording &= !send_command(pid, CTL_STOP, settings);
        } else {
            puts("expected start, stop or quit");
        }
    }
    if (is_recording)
        send_command(pid, CTL_STOP, settings);
    puts("dynamic profiling quit success......");
    fflush(stdout);
}
