/* Starting the program, with all preparation done before the clock starts. */
#pragma once

#include "request.h"
#include "streams.h"

struct start {
    pid_t pid;
    int64_t nanoseconds; /* when it called exec */
    bool changes_user;
};

/* Records in the result that the run could not begin. Returns `error`. */
int fail_to_start(struct result *result, int error, const char *action, const char *object);

/* Returns an errno. A child that was forked is left for the caller to reap. */
int start_program(const struct request *request, const struct stream streams[3],
                  struct start *start, struct result *result);
