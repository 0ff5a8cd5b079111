/* Uses both libraries: consumer CAPTURE OUTPUT_FOLDER */
#include <npuprof/collector.h>
#include <npuprof/parser.h>
#include <npuprof/version.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    npuprof_mark("nothing records this");
    struct npuprof_error error;
    struct npuprof_export_options options = {sizeof options, argv[2], NPUPROF_FORMAT_CSV};
    struct npuprof_profile *profile = npuprof_profile__open(argv[1], NULL, &error);
    int failed = !profile || npuprof_profile__export(profile, &options, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        printf(NPUPROF_VERSION ": %zu operators\n", npuprof_profile__operator_count(profile));
    npuprof_profile__close(profile);
    return failed;
}
