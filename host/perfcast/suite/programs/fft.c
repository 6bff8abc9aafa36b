/* Convolves SIZE integers with themselves through a radix-2 FFT and its inverse.
 * Sizes: 64 512 4096 32768 131072 */
#include "suite.h"

typedef struct {
    double re, im;
} Complex;

static Complex *values, *roots;

static Complex times(Complex a, Complex b) {
    return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static void transform(u32 size) {
    for (u32 i = 1, reversed = 0; i < size; i++) {
        u32 bit = size / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
        if (i < reversed)
            SWAP(Complex, values[i], values[reversed]);
    }
    for (u32 half = 1, stride = size / 2; half < size; half *= 2, stride /= 2)
        for (Complex *part = values; part < values + size; part += 2 * half)
            for (u32 i = 0; i < half; i++) {
                Complex even = part[i], odd = times(part[half + i], roots[i * stride]);
                part[i] = (Complex){even.re + odd.re, even.im + odd.im};
                part[half + i] = (Complex){even.re - odd.re, even.im - odd.im};
            }
}

static void prepare(u32 size) {
    ALLOCATE(values, size);
    ALLOCATE(roots, size / 2);
    for (u32 i = 0; i < size / 2; i++)
        roots[i] = (Complex){cos(2 * PI * i / size), -sin(2 * PI * i / size)};
}

static void work(u32 size) {
    for (u32 i = 0; i < size; i++)
        values[i] = (Complex){between(-20, 20), 0};
    transform(size);
    for (u32 i = 0; i < size; i++) {
        values[i] = times(values[i], values[i]);
        values[i].im = -values[i].im; /* conjugating turns the next transform into the inverse */
    }
    transform(size);
    for (u32 i = 0; i < size; i++)
        emit_whole(values[i].re / size);
}
