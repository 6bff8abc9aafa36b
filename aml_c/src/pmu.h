/* What sysfs says about the PMU of a set of cores. An open that succeeds proves little. */
#pragma once

#include "names.h"

struct pmu {
    bool several;       /* the machine has more than one type of core */
    int type;           /* of the PMU that owns all the cores; negative if none does */
    uint64_t arm_codes; /* a bit for each common Arm event that it has; 0 if that is unknown */
};

INTERNAL struct pmu aml_find_pmu(const cpu_set_t *cpus);
/* Whether the event is counted by a core's PMU without saying which. */
INTERNAL bool aml_needs_pmu(const struct event *event);
/* Directs such an event to this PMU, or tells why it cannot count there. */
INTERNAL int aml_aim_event(const struct pmu *pmu, struct event *event);
