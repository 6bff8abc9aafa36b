/* A PMU in software, linked in place of src/sys.c. It has the faults of real ones. */
#pragma once

#include "sys.h"

struct fake_machine {
    int counters; /* 0: no PMU */
    int paranoid;
    int watchdog;    /* counters that are taken, though an open does not notice */
    int user_access; /* whether user space may read the registers */
    int core_pmu;    /* on big.LITTLE, the type of the PMU that the thread runs on; else 0 */
    int old_kernel;  /* generic events cannot name their PMU */
};

extern struct fake_machine fake;
extern int fake_system_calls, fake_open_events, fake_mapped_pages;
/* Called once, in the middle of the next read of a register. */
extern void (*fake_interruption)(void);

/* Each event that has a counter gains `amount`. */
void fake_work(uint64_t amount);
/* The kernel folds the registers into the offsets, as at a context switch. */
void fake_reload(void);
