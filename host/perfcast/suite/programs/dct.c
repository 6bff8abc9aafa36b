/* JPEG's 8 by 8 cosine transform, in fixed point, over SIZE by SIZE pixels.
 * Sizes: 16 64 200 520 */
#include "suite.h"

static u8 *image;
static i32 basis[8][8];

static void transform_and_transpose(i32 from[8][8], i32 to[8][8]) {
    for (u32 row = 0; row < 8; row++)
        for (u32 wave = 0; wave < 8; wave++) {
            i32 sum = 0;
            for (u32 i = 0; i < 8; i++)
                sum += basis[wave][i] * from[row][i];
            to[wave][row] = sum / 512;
        }
}

static void prepare(u32 size) {
    image = make_image(size);
    for (u32 wave = 0; wave < 8; wave++)
        for (u32 i = 0; i < 8; i++)
            basis[wave][i] = wave ? (i32)(256 * cos((2 * i + 1) * wave * PI / 16)) : 181;
}

static void work(u32 size) {
    for (u32 top = 0; top + 8 <= size; top += 8)
        for (u32 left = 0; left + 8 <= size; left += 8) {
            i32 block[8][8], halfway[8][8];
            for (u32 y = 0; y < 8; y++)
                for (u32 x = 0; x < 8; x++)
                    block[y][x] = image[(top + y) * size + left + x] - 128;
            transform_and_transpose(block, halfway);
            transform_and_transpose(halfway, block);
            for (i32 y = 0; y < 8; y++)
                for (i32 x = 0; x < 8; x++) {
                    i32 quantised = block[y][x] / (4 + 2 * (x + y));
                    if (quantised)
                        emit((u32)(quantised * 64 + y * 8 + x));
                }
        }
}
