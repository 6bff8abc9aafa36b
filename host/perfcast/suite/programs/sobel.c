/* Sobel edge detection in an image of SIZE by SIZE pixels.
 * Sizes: 32 100 300 640 1200 */
#include "suite.h"

static u8 *image, *edges;

static void prepare(u32 size) {
    image = make_image(size);
    ALLOCATE(edges, size * size);
}

static void work(u32 size) {
    for (u32 y = 1; y + 1 < size; y++) {
        const u8 *row = image + y * size, *up = row - size, *down = row + size;
        u32 total = 0;
        for (u32 x = 1; x + 1 < size; x++) {
            i32 across =
                up[x + 1] - up[x - 1] + 2 * (row[x + 1] - row[x - 1]) + down[x + 1] - down[x - 1];
            i32 along = down[x - 1] - up[x - 1] + 2 * (down[x] - up[x]) + down[x + 1] - up[x + 1];
            total += x * (edges[y * size + x] = (u8)MIN(abs(across) + abs(along), 255));
        }
        emit(total + edges[y * size + below(size)]);
    }
}
