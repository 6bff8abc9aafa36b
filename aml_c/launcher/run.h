/* One run, from opening its streams to the end of its last process. */
#pragma once

#include "collector.h"
#include "scheduling.h"

struct launcher {
    int signals;     /* a signalfd: SIGCHLD, and those that tell the launcher to stop */
    int caller;      /* a run ends when this socket does; -1 if there is none */
    int stop_signal; /* the one that came, or 0 */
    struct scheduling scheduling;
    struct counting counting;
    struct collector collector;
};

/* Takes a pending signal, and notes it if it is one to stop. */
void take_signal(struct launcher *launcher);
void run(struct launcher *launcher, struct request *request, struct result *result);
