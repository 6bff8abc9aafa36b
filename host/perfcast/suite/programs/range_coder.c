/* An adaptive binary range coder, as in xz, with 2^SIZE contexts.
 * Sizes: 1 5 8 11 14 */
#include "suite.h"

enum { LENGTH = 60000, CHUNK = 4000, ONE = 1 << 11 };

static u8 *text;
static u16 *chances; /* that the next bit is 0, out of ONE */
static u32 low, range = 0xffffffff, position;

static void encode(u16 *chance, u32 bit) {
    u32 bound = range / ONE * *chance;
    if (bit) {
        low += bound;
        range -= bound;
        *chance -= *chance >> 5;
    } else {
        range = bound;
        *chance += (u16)((ONE - *chance) >> 5);
    }
    for (; range < 1u << 24; range <<= 8, low <<= 8)
        emit(low >> 24);
}

static void prepare(u32 size) {
    text = make_text(LENGTH);
    ALLOCATE(chances, 256u << size);
    for (u32 i = 0; i < 256u << size; i++)
        chances[i] = ONE / 2;
}

static void work(u32 size) {
    for (u32 i = 0, history = 0; i < CHUNK; i++, position = (position + 1) % LENGTH) {
        u16 *context = chances + 256 * ((history & 0xffffff) * 2654435761u >> (32 - size));
        for (u32 path = 256u | text[position], shift = 8; shift; shift--)
            encode(context + (path >> shift), path >> (shift - 1) & 1);
        history = history << 8 | text[position];
    }
}
