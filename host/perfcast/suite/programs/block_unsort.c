/* The inverse Burrows-Wheeler transform of SIZE bytes, and their run lengths, as in bunzip2.
 * Sizes: 6000 30000 120000 400000 900000 */
#include "suite.h"

static u8 *block, *output;
static u32 *links; /* where to go next, above the byte */

static void prepare(u32 size) {
    block = make_text(size);
    ALLOCATE(output, size);
    ALLOCATE(links, size);
}

static void work(u32 size) {
    u32 starts[257] = {0};
    for (u32 i = 0; i < size; i++)
        starts[block[i] + 1]++;
    for (u32 byte = 1; byte < 256; byte++)
        starts[byte] += starts[byte - 1];
    for (u32 i = 0; i < size; i++)
        links[starts[block[i]]++] = i << 8 | block[i];
    for (u32 i = 0, link = links[below(size)], run = 0; i < size; i++, link = links[link >> 8]) {
        output[i] = (u8)link;
        run = i && output[i] == output[i - 1] ? run + 1 : 0;
        emit(run << 8 | output[i]);
    }
}
