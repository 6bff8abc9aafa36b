/* Horspool's search of a text for patterns of SIZE bytes.
 * Sizes: 2 4 8 20 60 */
#include "suite.h"

enum { LENGTH = 100000 };

static u8 *text;

static void prepare(u32 size) {
    (void)size;
    text = make_text(LENGTH);
}

static void work(u32 size) {
    const u8 *pattern = text + below(LENGTH - size);
    u32 skips[256];
    for (u32 byte = 0; byte < 256; byte++)
        skips[byte] = size;
    for (u32 i = 0; i + 1 < size; i++)
        skips[pattern[i]] = size - 1 - i;
    for (u32 at = 0; at + size <= LENGTH; at += skips[text[at + size - 1]]) {
        u32 left = size;
        while (left && text[at + left - 1] == pattern[left - 1])
            left--;
        if (!left)
            emit(at);
    }
}
