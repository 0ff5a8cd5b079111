/*
 * Who made a device's HBM, which changes its peak bandwidth by up to half. Only the driver's management library knows.
 * It has a link of its own to the device and may be slow, so a thread asks it, and nothing waits for that thread.
 */
#ifndef CHANNELS_HBM_MAKER_H
#define CHANNELS_HBM_MAKER_H

#include <stdint.h>

/* The driver must be bound. Only the first call for a device asks. */
void hbm_maker_ask(uint32_t device);
/* The vendor's number for the maker, or 0 while there is no answer. */
uint32_t hbm_maker(uint32_t device);

#endif
