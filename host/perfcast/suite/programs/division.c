/* Euclid's algorithm on numbers of SIZE bits: a chain of divisions.
 * Sizes: 8 20 32 48 64 */
#include "suite.h"

static u32 narrow_divisor(u32 a, u32 b) {
    return b ? narrow_divisor(b, a % b) : a;
}

static u64 wide_divisor(u64 a, u64 b) {
    return b ? wide_divisor(b, a % b) : a;
}

static u64 draw(u32 bits) {
    u64 high = random32();
    return (high << 32 | random32()) >> (64 - bits);
}

static void prepare(u32 size) {
    REQUIRE(size <= 64);
}

static void work(u32 size) {
    for (u32 pair = 0; pair < 200; pair++) {
        u64 a = draw(size), b = draw(size);
        emit(size <= 32 ? narrow_divisor((u32)a, (u32)b) : (u32)wide_divisor(a, b));
    }
}
