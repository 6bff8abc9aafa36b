/* Binary searches in a sorted array of SIZE integers.
 * Sizes: 64 2000 40000 500000 4000000 */
#include "suite.h"

static u32 *keys;

static void prepare(u32 size) {
    ALLOCATE(keys, size);
    for (u32 i = 0; i < size; i++)
        keys[i] = 3 * i + i % 2;
}

static void work(u32 size) {
    for (u32 query = 0; query < 2000; query++) {
        u32 wanted = below(3 * size), low = 0, high = size;
        while (low < high) {
            u32 middle = (low + high) / 2;
            if (keys[middle] < wanted)
                low = middle + 1;
            else
                high = middle;
        }
        emit(low);
    }
}
