#include "parser/capture/ledger.h"

#include "common/text.h"

static const struct {
    const char *code;
    enum severity severity;
} kinds[] = {
#define X(name, code, severity) {code, severity},
    FINDING_KINDS(X)
#undef X
};

const char *const severity_names[] = {[INFO] = "info", [WARNING] = "warning", [DAMAGE] = "damage"};

const char *finding_code(enum finding_kind kind)
{
    return kinds[kind].code;
}

enum severity finding_severity(enum finding_kind kind)
{
    return kinds[kind].severity;
}

/* Names and paths come from the capture, and end up in JSON and on terminals. */
static const char *printable_copy(struct store *store, const char *text)
{
    if (!text)
        return NULL;
    char *copy = store_printf(store, "%.1000s", text);
    if (copy)
        make_printable(copy);
    return copy;
}

void ledger_add(struct ledger *ledger, struct finding finding, const char *format, ...)
{
    struct tally *tally = &ledger->tallies[finding.kind];
    finding.count = MAX(finding.count, 1);
    tally->count += finding.count;
    tally->routine += finding.is_routine;
    if (tally->findings++ >= LISTED_FINDINGS)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    text_format(message, sizeof message, format, arguments);
    va_end(arguments);
    finding.message = printable_copy(ledger->store, message);
    finding.file = printable_copy(ledger->store, finding.file);
    finding.field = printable_copy(ledger->store, finding.field);
    finding.found = printable_copy(ledger->store, finding.found);
    finding.expected = printable_copy(ledger->store, finding.expected);
    if (finding.message)
        (void)array_add(ledger->store, &ledger->findings, finding);
}

int ledger_join(struct ledger *ledger, struct ledger *part)
{
    array_each(account, &part->accounts)
        if (array_add(ledger->store, &ledger->accounts, *account))
            return -1;
    array_each(finding, &part->findings)
        if (array_add(ledger->store, &ledger->findings, *finding))
            return -1;
    for (size_t kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        ledger->tallies[kind].findings += part->tallies[kind].findings;
        ledger->tallies[kind].routine += part->tallies[kind].routine;
        ledger->tallies[kind].count += part->tallies[kind].count;
    }
    *part = (struct ledger){.store = part->store};
    return 0;
}

bool ledger_damaged(const struct ledger *ledger)
{
    for (size_t kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (ledger->tallies[kind].findings && kinds[kind].severity == DAMAGE)
            return true;
    return false;
}
