/* Samples of the host's CPU, memory and network use: lines of /proc, framed as the vendor's parser reads them. */
#ifndef COLLECTOR_HOST_SAMPLER_H
#define COLLECTOR_HOST_SAMPLER_H

#include "channels/writer.h"
#include "collector/options.h"

/* NULL if the options ask for no samples, or after a fault that is entered in the writer's stats. */
struct host_sampler *host_sampler_start(const struct options *options, struct writer *writer);
/* The writer is not used afterwards. */
void host_sampler_stop(struct host_sampler *sampler);

#endif
