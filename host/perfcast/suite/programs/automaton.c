/* Scans text with a table-driven automaton of SIZE states, as a packet filter does.
 * Sizes: 40 400 2500 12000 50000 */
#include "suite.h"

enum { LENGTH = 40000, CLASSES = 32, ACCEPTS = 1 << 30 };

static u8 *text;
static u32 *moves;

static void prepare(u32 size) {
    text = make_text(LENGTH);
    ALLOCATE(moves, size * CLASSES);
    for (u32 i = 0; i < size * CLASSES; i++) {
        u32 reach = below(4) ? size / 16 : size; /* most moves lead back near the start */
        moves[i] = below(reach);
        moves[i] |= below(24) ? 0 : ACCEPTS;
    }
}

static void work(u32 size) {
    u32 state = below(size);
    for (u32 at = 0; at < LENGTH; at++) {
        state = moves[state * CLASSES + text[at] % CLASSES];
        if (state & ACCEPTS) {
            state ^= ACCEPTS;
            emit(at << 16 | state);
        }
    }
}
