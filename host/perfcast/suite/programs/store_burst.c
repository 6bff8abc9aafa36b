/* Fills SIZE kilobytes with stores, back to back.
 * Sizes: 4 64 512 4096 24576 */
#include "suite.h"

static u32 *words;

static void prepare(u32 size) {
    ALLOCATE(words, size * 256);
}

static void work(u32 size) {
    u32 value = random32();
    for (u32 *four = words; four < words + size * 256; four += 4, value++)
        four[0] = value, four[1] = ~value, four[2] = value + 1, four[3] = -value;
    for (u32 probe = 0; probe < 8; probe++)
        emit(words[below(size * 256)]);
}
