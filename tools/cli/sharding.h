/* --shard for export and analyse: which folders this worker takes, and which of those an earlier run has done. */
#ifndef TOOLS_CLI_SHARDING_H
#define TOOLS_CLI_SHARDING_H

#include "parser/ranks/shard.h"
#include "tools/cli/command.h"

#define SHARD_FLAG                                                                                                \
    {                                                                                                             \
        "shard", 0, "I/N", "do every Nth folder from the Ith, and only what is missing; mpirun and srun imply it" \
    }

/* All that is zero shares nothing. */
struct sharding {
    struct shard shard;
    bool is_implied;
    struct work work;
    char settings[512];
};

/* Returns 0, or EXIT_USAGE after saying what is wrong. */
int take_sharding(const struct arguments *arguments, struct sharding *sharding);
/* Call it once the folders are known. */
void sharding_begin(struct sharding *sharding, size_t folder_count);
/* Whether an earlier run left nothing to do for a folder whose outputs go to `output`; then *status is what it was. */
bool sharding_is_done(struct sharding *sharding, const char *folder, const char *output, int *status);
/* After a folder's outputs: leaves its summary beside them. Without a model it loads the folder. */
int sharding_finish(struct sharding *sharding, const char *folder, const char *output, struct model *model,
                    const struct load_options *options, struct error *error);

#endif
