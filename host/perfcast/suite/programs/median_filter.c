/* Smooths an image by the median of each SIZE by SIZE window.
 * Sizes: 2 3 5 7 9 */
#include "suite.h"

enum { SIDE = 72 };

static u8 *image, *window;

static void prepare(u32 size) {
    image = make_image(SIDE);
    ALLOCATE(window, size * size);
}

static void work(u32 size) {
    for (u32 y = 0; y + size <= SIDE; y++)
        for (u32 x = 0; x + size <= SIDE; x++) {
            u32 count = 0;
            for (u32 down = 0; down < size; down++)
                for (u32 across = 0; across < size; across++) {
                    u8 pixel = image[(y + down) * SIDE + x + across];
                    u32 at = count++;
                    for (; at && window[at - 1] > pixel; at--)
                        window[at] = window[at - 1];
                    window[at] = pixel;
                }
            emit(window[count / 2]);
        }
}
