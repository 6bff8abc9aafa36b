/* The processes of a run. Orphans come to the launcher, which is their subreaper. */
#pragma once

#include "result.h"

#include <sys/resource.h>

/* With a sign of -1, takes the times and switches away. */
void add_usage(struct usage *total, const struct rusage *usage, int sign);

/* Reaps what has ended. For `program`, which may be 0, fills in how; returns when, or 0. */
int64_t reap_ended(pid_t program, struct result *result);

/* Kills and reaps every descendant, whichever session it has moved to. */
void end_tree(pid_t program, struct result *result);
