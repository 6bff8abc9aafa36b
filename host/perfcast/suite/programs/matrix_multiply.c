/* Multiplies two dense SIZE by SIZE matrices of doubles, row by column.
 * Sizes: 4 16 48 128 200 */
#include "suite.h"

static double *left, *right, *product;

static void prepare(u32 size) {
    ALLOCATE(left, size * size);
    ALLOCATE(right, size * size);
    ALLOCATE(product, size * size);
    for (u32 i = 0; i < size * size; i++)
        left[i] = between(-99, 99), right[i] = between(-99, 99);
}

static void work(u32 size) {
    for (u32 row = 0; row < size; row++)
        for (u32 column = 0; column < size; column++) {
            double sum = 0;
            for (u32 i = 0; i < size; i++)
                sum += left[row * size + i] * right[i * size + column];
            product[row * size + column] = sum;
        }
    for (u32 i = 0; i < size * size; i++)
        emit_whole(product[i]);
}
