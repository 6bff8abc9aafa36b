/* Predicts sound with an adaptive filter of order SIZE, and Rice-codes the errors.
 * Sizes: 1 2 4 12 32 */
#include "suite.h"

enum { LENGTH = 12000 };

static i16 *sound;

static void prepare(u32 size) {
    sound = make_sound(LENGTH + size);
}

static void work(u32 size) {
    i32 weights[32] = {0};
    u32 typical = 256;
    for (const i16 *past = sound; past < sound + LENGTH; past++) {
        i64 guess = 0;
        for (u32 i = 0; i < size; i++)
            guess += (i64)weights[i] * past[i];
        i32 error = past[size] - (i32)(guess / 1024), step = (error > 0) - (error < 0);
        for (u32 i = 0; i < size; i++)
            weights[i] += past[i] < 0 ? -step : step;
        u32 folded = (u32)(error < 0 ? -2 * error - 1 : 2 * error), low_bits = 0;
        while (16u << low_bits < typical)
            low_bits++;
        typical += folded - typical / 16;
        emit((folded >> low_bits) << 20 | (folded & ((1u << low_bits) - 1)));
    }
}
