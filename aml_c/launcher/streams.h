/* A program's standard streams. None of them blocks it, and none is the launcher's own. */
#pragma once

#include "result.h"

struct stream {
    int program_end, our_end; /* -1 where there is none */
    int capacity, rest_ns;
    int64_t bytes;
    int64_t rest_until; /* till then, do not watch it */
    struct tail *tail;  /* NULL: drop everything */
};

#define CLOSED_STREAM ((struct stream){.program_end = -1, .our_end = -1})

/* These two return an errno. */
int open_file_stream(struct stream *stream, const char *path, int flags);
int open_pipe_stream(struct stream *stream, struct tail *tail);
void drain(struct stream *stream);
/* Returns the bytes written to it, or -1 if they went where they cannot be counted. */
int64_t close_stream(struct stream *stream);
