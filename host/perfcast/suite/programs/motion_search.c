/* A video encoder's search for 16 by 16 blocks within SIZE pixels of where they were.
 * Sizes: 1 2 4 8 16 */
#include "suite.h"

enum { SIDE = 256, BLOCK = 16 };

static u8 *before, *after;

static u32 difference(const u8 *a, const u8 *b, u32 enough) {
    u32 sum = 0;
    for (u32 y = 0; y < BLOCK && sum < enough; y++, a += SIDE, b += SIDE)
        for (u32 x = 0; x < BLOCK; x++)
            sum += (u32)abs(a[x] - b[x]);
    return sum;
}

static void prepare(u32 size) {
    (void)size;
    before = make_image(SIDE);
    after = make_image(SIDE);
}

static void work(u32 size) {
    for (u32 top = size; top + BLOCK + size <= SIDE; top += BLOCK)
        for (u32 left = size; left + BLOCK + size <= SIDE; left += BLOCK) {
            u32 least = UINT32_MAX, origin = 0;
            for (u32 y = top - size; y <= top + size; y++)
                for (u32 x = left - size; x <= left + size; x++) {
                    u32 cost = difference(after + top * SIDE + left, before + y * SIDE + x, least);
                    if (cost < least)
                        least = cost, origin = y * SIDE + x;
                }
            emit(least << 16 | origin);
        }
}
