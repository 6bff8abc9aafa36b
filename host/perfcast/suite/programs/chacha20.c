/* Encrypts SIZE blocks with the ChaCha20 stream cipher.
 * Sizes: 1 16 500 12000 */
#include "suite.h"

static u32 key_state[16], *message;

static inline void quarter_round(u32 *x, u32 a, u32 b, u32 c, u32 d) {
    x[a] += x[b], x[d] = rotate(x[d] ^ x[a], 16);
    x[c] += x[d], x[b] = rotate(x[b] ^ x[c], 12);
    x[a] += x[b], x[d] = rotate(x[d] ^ x[a], 8);
    x[c] += x[d], x[b] = rotate(x[b] ^ x[c], 7);
}

static void prepare(u32 size) {
    ALLOCATE(message, 16 * size);
    for (u32 i = 0; i < 16; i++)
        key_state[i] = random32();
}

static void work(u32 size) {
    for (u32 block = 0; block < size; block++, key_state[12]++) {
        u32 x[16];
        memcpy(x, key_state, sizeof x);
        for (u32 pair = 0; pair < 10; pair++) {
            for (u32 i = 0; i < 4; i++)
                quarter_round(x, i, 4 + i, 8 + i, 12 + i);
            for (u32 i = 0; i < 4; i++)
                quarter_round(x, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
        }
        for (u32 i = 0; i < 16; i++)
            emit(message[16 * block + i] ^= x[i] + key_state[i]);
    }
}
