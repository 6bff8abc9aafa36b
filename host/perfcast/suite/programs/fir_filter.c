/* A single-precision FIR filter with SIZE taps.
 * Sizes: 3 16 64 256 1024 */
#include "suite.h"

enum { LENGTH = 2000 };

static float *taps, *signal, output[LENGTH];

static void prepare(u32 size) {
    ALLOCATE(taps, size);
    ALLOCATE(signal, LENGTH + size);
    for (u32 i = 0; i < size; i++)
        taps[i] = (float)between(-30, 30);
    for (u32 i = 0; i < LENGTH + size; i++)
        signal[i] = (float)between(-128, 127);
}

static void work(u32 size) {
    for (u32 i = 0; i < LENGTH; i++) {
        float sum = 0;
        for (u32 tap = 0; tap < size; tap++)
            sum += taps[tap] * signal[i + tap];
        output[i] = sum;
    }
    for (u32 i = 0; i < LENGTH; i++)
        emit_whole(output[i]);
}
