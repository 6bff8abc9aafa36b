/* Finds LZ77 matches in a text, as gzip does, following hash chains for SIZE links.
 * Sizes: 1 3 8 24 64 */
#include "suite.h"

enum { LENGTH = 160000, WINDOW = 1 << 15, HASH_BITS = 14, SHORTEST = 3, LONGEST = 258 };

static u8 *text;
static u32 heads[1 << HASH_BITS], earlier[WINDOW];

static u32 remember(u32 at) {
    u32 hash =
        (u32)(text[at] << 16 | text[at + 1] << 8 | text[at + 2]) * 2654435761u >> (32 - HASH_BITS);
    earlier[at % WINDOW] = heads[hash];
    heads[hash] = at;
    return earlier[at % WINDOW];
}

static void prepare(u32 size) {
    (void)size;
    text = make_text(LENGTH + LONGEST + SHORTEST);
}

static void work(u32 size) {
    memset(heads, 0, sizeof heads);
    for (u32 at = 1; at < LENGTH;) {
        u32 best = 0, distance = 0, from = remember(at);
        for (u32 links = size; links && from && at - from < WINDOW; links--) {
            u32 length = 0;
            if (text[from + best] == text[at + best])
                while (length < LONGEST && text[from + length] == text[at + length])
                    length++;
            if (length > best)
                best = length, distance = at - from;
            from = earlier[from % WINDOW];
        }
        if (best < SHORTEST) {
            emit(text[at++]);
            continue;
        }
        emit(best << 16 | distance);
        for (at++; --best; at++)
            remember(at);
    }
}
