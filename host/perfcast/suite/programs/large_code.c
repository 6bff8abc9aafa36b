/* Calls SIZE different functions in turn, which outgrow the instruction cache.
 * Sizes: 8 48 128 256 512 */
#include "suite.h"

/* clang-format off */
#define MIX(n, step) \
    state = rotate(state ^ (n * 2654435761u + step), 1 + (n + step) % 31) + cells[(n * step) % 64];
#define DEFINE(n) \
    static u32 handler_##n(u32 state) { \
        MIX(n, 1) MIX(n, 2) MIX(n, 3) MIX(n, 4) MIX(n, 5) MIX(n, 6) MIX(n, 7) \
        return cells[n % 64] = state; \
    }
#define NAME(n) handler_##n,

/* Applies `f` to the octal numbers from 0000 to 0777. */
#define EACH_8(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define EACH_64(f, n) \
    EACH_8(f, n##0) EACH_8(f, n##1) EACH_8(f, n##2) EACH_8(f, n##3) \
    EACH_8(f, n##4) EACH_8(f, n##5) EACH_8(f, n##6) EACH_8(f, n##7)
#define EACH_512(f) \
    EACH_64(f, 00) EACH_64(f, 01) EACH_64(f, 02) EACH_64(f, 03) \
    EACH_64(f, 04) EACH_64(f, 05) EACH_64(f, 06) EACH_64(f, 07)
/* clang-format on */

static u32 cells[64];

EACH_512(DEFINE)

static u32 (*handlers[])(u32) = {EACH_512(NAME)};

static void prepare(u32 size) {
    REQUIRE(size <= sizeof handlers / sizeof *handlers);
}

static void work(u32 size) {
    u32 state = random32();
    for (u32 i = 0; i < size; i++)
        state = handlers[i * 37 % size](state); /* foils prefetching */
    emit(state);
}
