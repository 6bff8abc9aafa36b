/* Copies pieces of up to SIZE bytes about a buffer, with the C library's memmove.
 * Sizes: 16 128 1500 30000 500000 */
#include "suite.h"

static u8 *buffer;

static void prepare(u32 size) {
    buffer = make_noise(8 * size);
}

static void work(u32 size) {
    u32 length = 1 + below(size), from = below(7 * size), to = below(7 * size);
    memmove(buffer + to, buffer + from, length);
    /* Reading the copy bounds the time, however few instructions the copying takes. */
    u32 sum = 0;
    for (u32 i = 0; i < length; i += 32)
        sum += buffer[to + i]++;
    emit(sum);
}
