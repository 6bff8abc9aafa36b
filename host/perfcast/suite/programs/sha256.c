/* SHA-256's compression function over SIZE blocks.
 * Sizes: 1 16 400 5000 */
#include "suite.h"

static u32 constants[64], state[8];
static u8 *message;

static void compress(const u8 *block) {
    u32 w[64];
    for (u32 i = 0; i < 16; i++, block += 4)
        w[i] = (u32)block[0] << 24 | (u32)block[1] << 16 | (u32)block[2] << 8 | block[3];
    for (u32 i = 16; i < 64; i++) {
        u32 far = w[i - 15], near = w[i - 2];
        w[i] = w[i - 16] + (rotate(far, 25) ^ rotate(far, 14) ^ far >> 3) + w[i - 7] +
               (rotate(near, 15) ^ rotate(near, 13) ^ near >> 10);
    }
    u32 a = state[0], b = state[1], c = state[2], d = state[3];
    u32 e = state[4], f = state[5], g = state[6], h = state[7];
    for (u32 i = 0; i < 64; i++) {
        u32 first = h + (rotate(e, 26) ^ rotate(e, 21) ^ rotate(e, 7)) + ((e & f) ^ (~e & g)) +
                    constants[i] + w[i];
        u32 second = (rotate(a, 30) ^ rotate(a, 19) ^ rotate(a, 10)) + ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

static void prepare(u32 size) {
    for (u32 i = 0; i < 64; i++)
        constants[i] = random32(); /* as much work as the standard's */
    message = make_noise(64 * size);
}

static void work(u32 size) {
    for (u32 block = 0; block < size; block++)
        compress(message + 64 * block);
    for (u32 i = 0; i < 8; i++)
        emit(state[i]);
}
