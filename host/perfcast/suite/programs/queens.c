/* Counts the ways to place SIZE queens, by recursive backtracking.
 * Sizes: 6 7 8 9 10 11 */
#include "suite.h"

static u32 all_columns;

static u32 place(u32 columns, u32 rising, u32 falling) {
    if (columns == all_columns)
        return 1;
    u32 ways = 0;
    for (u32 open = all_columns & ~(columns | rising | falling); open; open &= open - 1) {
        u32 queen = open & -open;
        ways += place(columns | queen, (rising | queen) << 1, (falling | queen) >> 1);
    }
    return ways;
}

static void prepare(u32 size) {
    all_columns = (1u << size) - 1;
}

static void work(u32 size) {
    (void)size;
    emit(place(0, 0, 0));
}
