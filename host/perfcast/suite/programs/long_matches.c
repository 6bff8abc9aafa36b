/* Finds the longest earlier match of each phrase in SIZE kilobytes of text, as xz does.
 * Sizes: 48 160 400 900 1800 */
#include "suite.h"

enum { HASH_BITS = 18, LINKS = 12, LONGEST = 64, PHRASES = 500 };

static u8 *text;
static u32 heads[1 << HASH_BITS], *earlier;

static void prepare(u32 size) {
    text = make_text(size * 1024 + LONGEST);
    ALLOCATE(earlier, size * 1024);
    for (u32 i = 0, four = 0; i < size * 1024; i++) {
        four = four << 8 | text[i + 3];
        u32 *head = &heads[four * 2654435761u >> (32 - HASH_BITS)];
        earlier[i] = *head;
        *head = i;
    }
}

static void work(u32 size) {
    for (u32 phrase = 0, at = below(size * 1024); phrase < PHRASES; phrase++) {
        u32 best = 1, distance = 0;
        for (u32 from = earlier[at], links = LINKS; from && links; from = earlier[from], links--) {
            u32 length = 0;
            while (length < LONGEST && text[from + length] == text[at + length])
                length++;
            if (length > best)
                best = length, distance = at - from;
        }
        emit(best << 24 | distance);
        at = (at + best) % (size * 1024);
    }
}
