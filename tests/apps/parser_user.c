/* Uses the parser's public functions: prints the operators and the ledger of a capture, and exports its tables. */
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>

#include <npuprof/parser.h>

/* What a program built against a later header passes. */
struct later_options {
    struct npuprof_export_options known;
    uint64_t unknown;
};

static int use(struct npuprof_profile *profile, const char *folder, struct npuprof_error *error)
{
    struct npuprof_operator row = {.size = sizeof row};
    size_t count = 0;
    for (; npuprof_profile__operator(profile, count, &row) == 0; count++)
        printf("%s %s %s %s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", row.name, row.type,
               row.core_type, row.input_shapes, row.start_ns, row.end_ns, row.device, row.stream, row.task);
    printf("damaged %d\n%s\n", npuprof_profile__damaged(profile), npuprof_profile__diagnostics(profile));
    struct later_options options = {{sizeof options, folder, NPUPROF_FORMAT_CSV}, 1};
    if (count != npuprof_profile__operator_count(profile) ||
        npuprof_profile__export(profile, &options.known, NULL) == 0)
        return -1;
    options.unknown = 0;
    return npuprof_profile__export(profile, &options.known, error);
}

int main(int argc, char **argv)
{
    setlocale(LC_ALL, "");
    struct npuprof_error error = {"usage: parser_user CAPTURE FOLDER"};
    struct npuprof_profile *profile = argc == 3 ? npuprof_profile__open(argv[1], NULL, &error) : NULL;
    int failed = !profile || use(profile, argv[2], &error);
    if (failed)
        puts(error.message);
    npuprof_profile__close(profile);
    return failed;
}
