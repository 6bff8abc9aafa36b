/* A Feistel block cipher like Blowfish, whose four S-boxes have 2^SIZE entries each.
 * Sizes: 4 8 11 14 17 */
#include "suite.h"

static u32 *boxes, round_keys[16];

static void prepare(u32 size) {
    ALLOCATE(boxes, 4u << size);
    for (u32 i = 0; i < 4u << size; i++)
        boxes[i] = random32();
    for (u32 i = 0; i < 16; i++)
        round_keys[i] = random32();
}

static void work(u32 size) {
    u32 entries = 1u << size, mask = entries - 1, left = random32(), right = 0;
    for (u32 block = 0; block < 256; block++) {
        left ^= block;
        for (u32 i = 0; i < 16; i++) {
            left ^= round_keys[i];
            u32 mixed = boxes[left & mask] + boxes[entries + (left >> 8 & mask)];
            mixed ^= boxes[2 * entries + (rotate(left, 16) & mask)];
            right ^= mixed + boxes[3 * entries + (rotate(left, 8) & mask)];
            SWAP(u32, left, right);
        }
        emit(left ^ right);
    }
}
