/* Repeated Montgomery squaring of a number of SIZE words, the core of RSA.
 * Sizes: 2 8 16 64 128 */
#include "suite.h"

static u32 *modulus, *number, *sum, inverse;

static void add_multiple(u32 *to, const u32 *from, u32 factor, u32 size) {
    u64 carry = 0;
    for (u32 i = 0; i < size; i++) {
        carry += (u64)from[i] * factor + to[i];
        to[i] = (u32)carry;
        carry >>= 32;
    }
    for (u32 i = size; carry; i++) {
        carry += to[i];
        to[i] = (u32)carry;
        carry >>= 32;
    }
}

static void prepare(u32 size) {
    ALLOCATE(modulus, size);
    ALLOCATE(number, size);
    ALLOCATE(sum, 2 * size + 1);
    for (u32 i = 0; i < size; i++)
        modulus[i] = random32() | 1, number[i] = random32();
    modulus[size - 1] >>= 2; /* the spare bits make a final subtraction needless */
    number[size - 1] = 0;
    inverse = modulus[0];
    for (u32 step = 0; step < 4; step++)
        inverse *= 2 - modulus[0] * inverse;
}

static void work(u32 size) {
    for (u32 squaring = 0; squaring < 16; squaring++) {
        memset(sum, 0, (2 * size + 1) * sizeof *sum);
        for (u32 i = 0; i < size; i++) {
            add_multiple(sum + i, number, number[i], size);
            add_multiple(sum + i, modulus, -inverse * sum[i], size);
        }
        memcpy(number, sum + size, size * sizeof *sum);
    }
    for (u32 i = 0; i < size; i++)
        emit(number[i]);
}
