/* Events by name. */
#pragma once

#include "perf_abi.h"

struct event {
    uint32_t type;
    uint64_t config, config1, config2;
    const char *name; /* points into the list that was parsed */
    int name_length;
};

/* Appends a comma-separated list to `events`, which has room for AML_MAX_EVENTS.
 * After -EBADMSG, events[*count] holds the name that is unknown. */
INTERNAL int aml_parse_events(const char *list, struct event *events, int *count);
