/* A branch that is taken at random, SIZE times in a hundred.
 * Sizes: 1 5 15 30 50 */
#include "suite.h"

static volatile u32 taken; /* a volatile access cannot become a conditional move */

static void prepare(u32 size) {
    (void)size;
}

static void work(u32 size) {
    for (u32 i = 0; i < 1000; i++)
        if (below(100) < size)
            taken += i;
    emit(taken);
}
