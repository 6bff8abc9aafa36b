/* Replaces random blocks among SIZE live ones, through malloc and free.
 * Sizes: 16 400 5000 30000 100000 */
#include "suite.h"

static u32 **blocks;

static u32 *new_block(void) {
    u32 longest = 2u << below(7), words = 1 + below(longest);
    u32 *block = malloc(words * sizeof *block);
    REQUIRE(block);
    block[words - 1] = random32();
    block[0] = words - 1;
    return block;
}

static void prepare(u32 size) {
    ALLOCATE(blocks, size);
    for (u32 i = 0; i < size; i++)
        blocks[i] = new_block();
}

static void work(u32 size) {
    for (u32 turn = 0; turn < 2000; turn++) {
        u32 **slot = &blocks[below(size)], *old = *slot;
        emit(old[old[0]]);
        *slot = new_block();
        free(old);
    }
}
