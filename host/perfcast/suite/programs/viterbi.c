/* Viterbi decoding of a noisy convolutional code with a memory of SIZE bits.
 * Sizes: 3 5 7 9 11 */
#include "suite.h"

enum { STEPS = 200 };

static u8 *symbols, *choices; /* what each window of bits sends; which way each state was reached */
static u32 *errors, *next_errors;

static void prepare(u32 size) {
    symbols = make_noise(2u << size);
    ALLOCATE(choices, STEPS << size);
    ALLOCATE(errors, 1u << size);
    ALLOCATE(next_errors, 1u << size);
}

static void work(u32 size) {
    static const u8 ones[8] = {0, 1, 1, 2, 1, 2, 2, 3};
    u32 states = 1u << size, window = 0;
    memset(errors, 0, states * sizeof *errors);
    for (u32 step = 0; step < STEPS; step++) {
        window = (window << 1 | below(2)) % (2 * states);
        u32 heard = symbols[window] ^ (below(16) == 0);
        for (u32 state = 0; state < states; state++) {
            u32 low = errors[state / 2] + ones[(heard ^ symbols[state]) & 7];
            u32 high = errors[(states + state) / 2] + ones[(heard ^ symbols[states + state]) & 7];
            choices[step * states + state] = high < low;
            next_errors[state] = MIN(low, high);
        }
        SWAP(u32 *, errors, next_errors);
    }
    for (u32 step = STEPS, state = window % states; step--;) {
        emit(state);
        state = (choices[step * states + state] * states + state) / 2;
    }
}
