/* The edit distance between two strings of SIZE bytes, by dynamic programming.
 * Sizes: 8 24 80 300 1000 */
#include "suite.h"

enum { STARTS = 4000 };

static u8 *text;
static u32 *row;

static void prepare(u32 size) {
    text = make_text(size + STARTS);
    ALLOCATE(row, size + 1);
}

static void work(u32 size) {
    const u8 *from = text + below(STARTS), *to = text + below(STARTS);
    for (u32 j = 0; j <= size; j++)
        row[j] = j;
    for (u32 i = 1; i <= size; i++) {
        u32 diagonal = row[0];
        row[0] = i;
        for (u32 j = 1; j <= size; j++) {
            u32 replaced = diagonal + (from[i - 1] != to[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    for (u32 j = 0; j <= size; j++)
        emit(row[j]);
}
