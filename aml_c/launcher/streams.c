#include "streams.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

enum { PIPE_SIZE = 1 << 20, SHORTEST_REST_NS = 10000 };

int open_file_stream(struct stream *stream, const char *path, int flags) {
    /* A named pipe with nobody at its other end must not hang the launcher. */
    stream->program_end = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    struct stat file;
    if (stream->program_end < 0 || fstat(stream->program_end, &file))
        return errno;
    fcntl(stream->program_end, F_SETFL, 0);
    return S_ISDIR(file.st_mode) ? EISDIR : 0;
}

int open_pipe_stream(struct stream *stream, struct tail *tail) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return errno;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    /* We hold the program's end too, so that its closing wakes nobody. */
    *stream = (struct stream){.our_end = ends[0], .program_end = ends[1], .tail = tail};
    stream->capacity = fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE); /* a user's quota may refuse */
    return 0;
}

static void keep(struct tail *tail, const char *text, size_t length) {
    size_t kept = tail->length + length > TAIL_SIZE ? TAIL_SIZE - length : tail->length;
    memmove(tail->text, tail->text + tail->length - kept, kept);
    memcpy(tail->text + kept, text, length);
    tail->length = kept + length;
}

/* Copies nothing, so a flood costs little time and evicts little from a shared cache. */
static ssize_t discard(int fd, int size) {
    static int sink = -1;
    if (sink < 0)
        sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return splice(fd, NULL, sink, NULL, (size_t)size, SPLICE_F_NONBLOCK);
}

/* A reader that wakes for each write slows the writer, and so does a full pipe. So rest for as
 * long as lets the pipe fill by about an eighth. */
static void rest(struct stream *stream, int gathered) {
    int longest = stream->capacity / 2; /* in ns: a sudden gigabyte a second fills half the pipe */
    if (gathered > stream->capacity / 8)
        stream->rest_ns /= 4;
    else if ((stream->rest_ns += stream->rest_ns / 2 + SHORTEST_REST_NS) > longest)
        stream->rest_ns = longest;
    stream->rest_until = now_ns() + stream->rest_ns;
}

void drain(struct stream *stream) {
    int waiting = 0, wanted = stream->tail ? TAIL_SIZE : 0;
    if (stream->our_end < 0 || ioctl(stream->our_end, FIONREAD, &waiting) || !waiting)
        return;
    rest(stream, waiting);
    while (waiting > 0) {
        ssize_t size = waiting > wanted ? discard(stream->our_end, waiting - wanted) : 0;
        if (size <= 0) {
            char text[TAIL_SIZE];
            size = read(stream->our_end, text, sizeof text);
            if (size <= 0)
                return;
            if (stream->tail)
                keep(stream->tail, text, (size_t)size);
        }
        stream->bytes += size;
        waiting -= (int)size;
    }
}

int64_t close_stream(struct stream *stream) {
    struct stat file;
    int64_t bytes = -1;
    if (stream->our_end >= 0) {
        drain(stream);
        close(stream->our_end);
        bytes = stream->bytes;
    } else if (!fstat(stream->program_end, &file) && S_ISREG(file.st_mode)) {
        bytes = file.st_size;
    }
    close(stream->program_end);
    return bytes;
}
