/* Gauss-Seidel iteration on a sparse system of SIZE equations, in compressed rows.
 * Sizes: 100 1000 8000 30000 90000 */
#include "suite.h"

/* Each sweep leaves under a sixth of the error. */
enum { MOST_PER_ROW = 8, DIAGONAL = 100, SWEEPS = 5 };

static u32 *starts, *columns;
static double *entries, *sides, *unknowns;

static double row_times_unknowns(u32 row) {
    double sum = 0;
    for (u32 i = starts[row]; i < starts[row + 1]; i++)
        sum += entries[i] * unknowns[columns[i]];
    return sum;
}

static void prepare(u32 size) {
    ALLOCATE(starts, size + 1);
    ALLOCATE(columns, size * MOST_PER_ROW);
    ALLOCATE(entries, size * MOST_PER_ROW);
    ALLOCATE(sides, size);
    ALLOCATE(unknowns, size);
    for (u32 row = 0; row < size; row++)
        unknowns[row] = between(-99, 99);
    for (u32 row = 0; row < size; row++) {
        starts[row + 1] = starts[row] + 1 + below(MOST_PER_ROW);
        for (u32 i = starts[row]; i < starts[row + 1]; i++)
            columns[i] = below(size), entries[i] = between(-2, 2);
        sides[row] = DIAGONAL * unknowns[row] + row_times_unknowns(row);
    }
}

static void work(u32 size) {
    memset(unknowns, 0, size * sizeof *unknowns);
    for (u32 sweep = 0; sweep < SWEEPS; sweep++)
        for (u32 row = 0; row < size; row++)
            unknowns[row] = (sides[row] - row_times_unknowns(row)) / DIAGONAL;
    for (u32 row = 0; row < size; row++)
        emit_whole(unknowns[row]);
}
