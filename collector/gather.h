/*
 * The gatherer: a thread that empties the report queues, sorts the records into their files, and hands them with the
 * dictionaries to every capture that runs. It never waits for a disk.
 */
#ifndef COLLECTOR_GATHER_H
#define COLLECTOR_GATHER_H

#include "channels/writer.h"

/* From here on the capture gets every host record, and all the names ever registered. */
int gather_attach(unsigned slot, struct writer *writer, bool callers_wait, struct error *error);
/* Hands over what has been reported so far. The writer is not used afterwards. */
void gather_detach(unsigned slot);

#endif
