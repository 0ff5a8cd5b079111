/*
 * The gatherer: a thread that empties the report queues, sorts the records into their files, and hands them with the
 * dictionaries to every capture that runs. It never waits for a disk.
 */
#ifndef COLLECTOR_GATHER_H
#define COLLECTOR_GATHER_H

#include "channels/writer.h"

/* Starts the thread, unless it runs. It lasts as long as the process. */
int gather_start(struct error *error);

/* From here on the capture gets every host record, and all the names and graph descriptions ever reported. */
void gather_attach(unsigned slot, struct writer *writer, bool callers_wait);
/* Hands over what has been reported so far. The writer is not used afterwards. */
void gather_detach(unsigned slot);

/* For an exit that can take no lock: has the thread call `work`, and tells whether it is still at it, and running. */
void gather_hand_over(void (*work)(void));
bool gather_has_work(void);
uint64_t gather_cpu_ns(void);

#endif
