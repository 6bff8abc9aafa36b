/* Builds a Huffman code for SIZE bytes of text, then encodes and decodes them.
 * Sizes: 1000 6000 30000 120000 400000 */
#include "suite.h"

enum { SYMBOLS = 128, NODES = 2 * SYMBOLS };

static u8 *text, *packed;
static u32 weights[NODES], children[NODES][2], codes[NODES], lengths[NODES];

static u32 build_tree(void) {
    u32 root = SYMBOLS;
    for (;; root++) {
        for (u32 side = 0; side < 2; side++) {
            u32 lightest = root;
            for (u32 node = 0; node < root; node++)
                if (weights[node] && (lightest == root || weights[node] < weights[lightest]))
                    lightest = node;
            if (lightest == root)
                return root - 1;
            children[root][side] = lightest;
            weights[root] += weights[lightest];
            weights[lightest] = 0;
        }
    }
}

static void assign_codes(u32 node, u32 code, u32 length) {
    codes[node] = code, lengths[node] = length;
    for (u32 side = 0; node >= SYMBOLS && side < 2; side++)
        assign_codes(children[node][side], code | side << length, length + 1);
}

static void prepare(u32 size) {
    text = make_text(size);
    ALLOCATE(packed, size + 1);
}

static void work(u32 size) {
    memset(weights, 0, sizeof weights);
    for (u32 i = 0; i < size; i++)
        weights[text[i]]++;
    u32 root = build_tree(), pending = 0, bits = 0, bytes = 0;
    assign_codes(root, 0, 0);
    for (u32 i = 0; i < size; i++) {
        pending |= codes[text[i]] << bits;
        for (bits += lengths[text[i]]; bits >= 8; bits -= 8, pending >>= 8)
            emit(packed[bytes++] = (u8)pending);
    }
    packed[bytes] = (u8)pending;
    for (u32 i = 0, bit = 0; i < size; i++) {
        u32 node = root;
        for (; node >= SYMBOLS; bit++)
            node = children[node][packed[bit / 8] >> bit % 8 & 1];
        REQUIRE(node == text[i]);
    }
}
