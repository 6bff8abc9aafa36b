/* Radix sort of SIZE random integers, a byte at a time.
 * Sizes: 500 4000 30000 150000 600000 */
#include "suite.h"

static u32 *keys, *spare;

static void prepare(u32 size) {
    ALLOCATE(keys, size);
    ALLOCATE(spare, size);
}

static void work(u32 size) {
    for (u32 i = 0; i < size; i++)
        keys[i] = random32();
    for (u32 shift = 0; shift < 32; shift += 8) {
        u32 starts[257] = {0};
        for (u32 i = 0; i < size; i++)
            starts[(keys[i] >> shift & 255) + 1]++;
        for (u32 digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (u32 i = 0; i < size; i++)
            spare[starts[keys[i] >> shift & 255]++] = keys[i];
        SWAP(u32 *, keys, spare);
    }
    for (u32 i = 1; i < size; i++) {
        REQUIRE(keys[i - 1] <= keys[i]);
        emit(keys[i]);
    }
}
