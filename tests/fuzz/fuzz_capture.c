/* Loads a capture and exports it in one format. The ledger must balance, and what loads must export. */
#include <inttypes.h>

#include "parser/export/export.h"
#include "tests/fuzz/bundle.h"

static void require_balance(const struct ledger *ledger)
{
    array_each(entry, &ledger->accounts) {
        const struct account *account = *entry;
        REQUIRE(MAX(account->used, MAX(account->skipped, account->rejected)) <= account->read &&
                    account->read == account->used + account->skipped + account->rejected,
                "%s: read %" PRIu64 ", used %" PRIu64 ", skipped %" PRIu64 ", rejected %" PRIu64, account->name,
                account->read, account->used, account->skipped, account->rejected);
        REQUIRE(!account->rejected || ledger_damaged(ledger), "%s: records were rejected quietly", account->name);
    }
}

static void export_capture(const char *path, const uint8_t *data, size_t size)
{
    uint32_t choice = fuzz_choice(data, size);
    static const struct selection selections[16] = {
        {.steps = {.count = 1, .at = {{1, 1}}}, .step_numbering = STEPS_BY_POSITION},
        {.from_ns = 15000, .to_ns = 200000}};
    static const unsigned formats[8] = {FORMAT_CSV,  FORMAT_CSV, FORMAT_CSV,      FORMAT_JSON,
                                        FORMAT_JSON, FORMAT_DB,  FORMAT_PERFETTO, FORMAT_PERFETTO};
    struct load_options options = {.jobs = 1, 1ull << 32, selections[choice % COUNT_OF(selections)]};
    struct error error = {""};
    struct model *model = model_load(path, &options, &error);
    if (!model) {
        require_cause(error.text, data, size);
        return;
    }
    require_balance(&model->ledger);
    struct path out = scratch_path("out"), written;
    struct export_options how = {out.text, formats[(choice >> 8) % COUNT_OF(formats)],
                                 (choice >> 16) % 4 ? VENDOR_CSV : TABLE_JSON};
    /* Perfetto's format has no room for a time before 1970. */
    REQUIRE(!export_model(model, &how, &written, &error) || strstr(error.text, "cannot hold times below 0"), "%s",
            error.text);
    require_valid_json(out.text);
    model_free(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct path in = bundle_write(data, size);
    struct listing found;
    struct error error;
    if (captures_find(in.text, &found, &error))
        return 0;
    export_capture(found.names[0], data, size);
    listing_free(&found);
    return 0;
}
