/* Opening and reading one event of this thread. */
#pragma once

#include "pmu.h"
#include "sys.h"

enum { FROM_EXEC = 1 << 16 }; /* beside the flags of aml_open() */

/* Returns a descriptor. With no leader (-1), the event is off until enabled. */
INTERNAL int aml_open_event(const struct event *event, const struct pmu *pmu, unsigned flags,
                            int leader);

/* aml_open() for events that are parsed already. */
INTERNAL int aml_open_events(struct aml_counters *counters, const struct event *events, int count,
                             unsigned flags);

/* How long the event was due to count but had no counter. */
static inline uint64_t time_lost(const struct event_reading *reading) {
    return reading->time_enabled - reading->time_running;
}
