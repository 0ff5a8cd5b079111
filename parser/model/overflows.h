/*
 * Finding the overflows of the driver's rings. An overflow takes a whole ring's worth of records out of one stream and
 * leaves no mark: even the records' rolling counter comes out right. So each stream is held against a witness that
 * knows what it should contain. For the task log that is the host's launches, for the counters it is the task log, and
 * for a sampler it is its own beat.
 */
#ifndef PARSER_MODEL_OVERFLOWS_H
#define PARSER_MODEL_OVERFLOWS_H

#include "parser/model/load.h"

/*
 * Counts the launches that the device should have logged and did not, while the launches are still there. `runs` is
 * not 0 for those that it did log. Returns -1 without memory.
 */
int count_missing_launches(struct load *load, struct device *device, const uint8_t *runs);

/* Enters each ring's overflow in the ledger: as damage if a witness confirms it, and else as the collector's guess. */
device_stage report_overflows;

#endif
