/* Quicksort of SIZE random integers, finishing short ranges by insertion.
 * Sizes: 30 300 3000 30000 150000 */
#include "suite.h"

static u32 *keys;

static void sort(i32 low, i32 high) {
    while (high - low > 8) {
        u32 pivot = keys[low + (high - low) / 2];
        i32 left = low, right = high;
        while (left <= right) {
            while (keys[left] < pivot)
                left++;
            while (keys[right] > pivot)
                right--;
            if (left <= right) {
                SWAP(u32, keys[left], keys[right]);
                left++, right--;
            }
        }
        sort(low, right);
        low = left;
    }
    for (i32 next = low + 1; next <= high; next++)
        for (i32 i = next; i > low && keys[i - 1] > keys[i]; i--)
            SWAP(u32, keys[i - 1], keys[i]);
}

static void prepare(u32 size) {
    ALLOCATE(keys, size);
}

static void work(u32 size) {
    for (u32 i = 0; i < size; i++)
        keys[i] = random32();
    sort(0, (i32)size - 1);
    for (u32 i = 1; i < size; i++) {
        REQUIRE(keys[i - 1] <= keys[i]);
        emit(keys[i]);
    }
}
