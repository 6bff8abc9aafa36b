/* The Burrows-Wheeler transform and move-to-front coding of SIZE bytes, as in bzip2.
 * Sizes: 1000 5000 20000 50000 120000 */
#include "suite.h"

static u8 *text;
static u32 *suffixes;

/* Three-way radix quicksort of suffixes that agree in their first `depth` bytes. */
static void sort(u32 *part, u32 count, u32 depth) {
    while (count > 1) {
        u8 pivot = text[part[count / 2] + depth];
        u32 less = 0, more = count;
        for (u32 i = 0; i < more;) {
            u8 byte = text[part[i] + depth];
            if (byte < pivot) {
                SWAP(u32, part[i], part[less]);
                less++, i++;
            } else if (byte > pivot) {
                more--;
                SWAP(u32, part[i], part[more]);
            } else {
                i++;
            }
        }
        sort(part, less, depth);
        sort(part + more, count - more, depth);
        part += less, count = more - less, depth++;
    }
}

static void prepare(u32 size) {
    text = make_text(size);
    ALLOCATE(suffixes, size);
}

static void work(u32 size) {
    for (u32 i = 0; i < size; i++)
        suffixes[i] = i + 1;
    sort(suffixes, size, 0);
    u8 recent[256];
    for (u32 byte = 0; byte < 256; byte++)
        recent[byte] = (u8)byte;
    for (u32 i = 0; i < size; i++) {
        u8 byte = text[suffixes[i] - 1], carried = byte;
        u32 rank = 0;
        do {
            SWAP(u8, carried, recent[rank]);
            rank++;
        } while (carried != byte);
        emit(rank);
    }
}
