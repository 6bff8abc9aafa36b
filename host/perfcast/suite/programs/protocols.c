/* Passes messages through SIZE different state machines: much code, full of branches and calls.
 * Sizes: 6 30 90 160 256 */
#include "suite.h"

enum { MACHINES = 256, LOG = 64 };

static struct Session {
    u32 state, retries, window, logged, log[LOG];
} *sessions;

static void append(struct Session *session, u32 entry) {
    session->log[session->logged++ % LOG] = entry;
}
static void (*volatile record)(struct Session *, u32) = append; /* as if in another library */

/* clang-format off */
#define RULE(n, step) \
    if ((session->state + n) % 8 != step) { \
        session->window += message >> (n + step) % 7; \
        record(session, session->window ^ (n * 40503u + step)); \
    } else if (++session->retries % 16 == 0) { \
        session->state = session->log[(n + step) % LOG]; \
    }
#define DEFINE(n) \
    static u32 handle_##n(struct Session *session, u32 message) { \
        RULE(n, 1) RULE(n, 3) RULE(n, 6) \
        return session->window + session->retries; \
    }
#define NAME(n) handle_##n,

/* Applies `f` to the octal numbers from 0000 to 0377. */
#define EACH_4(f, n, a, b, c, d) f(n##a) f(n##b) f(n##c) f(n##d)
#define EACH_8(f, n) EACH_4(f, n, 0, 1, 2, 3) EACH_4(f, n, 4, 5, 6, 7)
#define EACH_32(f, n, a, b, c, d) EACH_8(f, n##a) EACH_8(f, n##b) EACH_8(f, n##c) EACH_8(f, n##d)
#define EACH_64(f, n) EACH_32(f, n, 0, 1, 2, 3) EACH_32(f, n, 4, 5, 6, 7)
#define EACH_256(f) EACH_64(f, 00) EACH_64(f, 01) EACH_64(f, 02) EACH_64(f, 03)
/* clang-format on */

EACH_256(DEFINE)

static u32 (*const handlers[MACHINES])(struct Session *, u32) = {EACH_256(NAME)};

static void prepare(u32 size) {
    REQUIRE(size <= MACHINES);
    ALLOCATE(sessions, size);
}

static void work(u32 size) {
    u32 message = random32();
    for (u32 i = 0; i < size; i++)
        message += handlers[i](&sessions[i], message);
    emit(message);
}
