/* Reads SIZE kilobytes in order: a working set from the first cache out to memory.
 * Sizes: 8 24 96 384 2048 8192 32768 */
#include "suite.h"

static u32 *words;

static void prepare(u32 size) {
    ALLOCATE(words, size * 256);
    for (u32 i = 0; i < size * 256; i += 4)
        words[i] = i * 2654435761u;
}

static void work(u32 size) {
    u32 sum = 0;
    words[below(size * 64) * 4]++;
    for (u32 i = 0; i < size * 256; i += 4)
        sum += words[i];
    emit(sum);
}
