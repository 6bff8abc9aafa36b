/* Encodes SIZE samples of sound at four bits each, with an adaptive step.
 * Sizes: 160 2000 20000 250000 */
#include "suite.h"

static i16 *sound;
static i32 steps[88];

static void prepare(u32 size) {
    sound = make_sound(size);
    steps[0] = 7;
    for (u32 i = 1; i < 88; i++)
        steps[i] = steps[i - 1] + steps[i - 1] / 11 + 1;
}

static void work(u32 size) {
    i32 guess = 0, index = between(0, 87);
    for (u32 i = 0; i < size; i++) {
        i32 error = sound[i] - guess, left = abs(error), step = steps[index];
        i32 change = step / 8, code = 0;
        for (i32 bit = 4; bit; bit /= 2, step /= 2)
            if (left >= step)
                code |= bit, left -= step, change += step;
        guess += error < 0 ? -change : change;
        guess = CLAMP(guess, -32768, 32767);
        index += code < 4 ? -1 : 2 * (code - 3);
        index = CLAMP(index, 0, 87);
        emit((u32)code | (error < 0 ? 8 : 0));
    }
}
