/* Solves SIZE equations by Gaussian elimination with pivoting.
 * Sizes: 4 12 40 120 280 */
#include "suite.h"

static double **rows, *unknowns; /* a row ends in its right-hand side */

/* The solution is whole numbers, and a heavy diagonal keeps it well conditioned. */
static void pose(u32 size) {
    for (u32 i = 0; i < size; i++)
        unknowns[i] = between(-99, 99);
    for (u32 i = 0; i < size; i++) {
        double *row = rows[size - 1 - i];
        row[size] = 0;
        for (u32 j = 0; j < size; j++) {
            row[j] = i == j ? 10.0 * size : between(-9, 9);
            row[size] += row[j] * unknowns[j];
        }
    }
}

static void prepare(u32 size) {
    ALLOCATE(rows, size);
    ALLOCATE(unknowns, size);
    for (u32 i = 0; i < size; i++)
        ALLOCATE(rows[i], size + 1);
}

static void work(u32 size) {
    pose(size);
    for (u32 pivot = 0; pivot < size; pivot++) {
        for (u32 i = pivot + 1; i < size; i++)
            if (fabs(rows[i][pivot]) > fabs(rows[pivot][pivot]))
                SWAP(double *, rows[i], rows[pivot]);
        for (u32 i = pivot + 1; i < size; i++) {
            double factor = rows[i][pivot] / rows[pivot][pivot];
            for (u32 j = pivot; j <= size; j++)
                rows[i][j] -= factor * rows[pivot][j];
        }
    }
    for (u32 i = size; i--;) {
        for (u32 j = i + 1; j < size; j++)
            rows[i][size] -= rows[i][j] * unknowns[j];
        emit_whole(unknowns[i] = rows[i][size] / rows[i][i]);
    }
}
