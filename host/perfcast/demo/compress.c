/* A compressor with options to tune: LZ77 over hash chains, written with Elias gamma codes.
 * usage: compress FILE WINDOW_BITS DEPTH HASHED_BYTES LAZY > OUTPUT */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_BYTES = 1 << 20, HASH_BITS = 15, SHORTEST = 3, LONGEST = 258 };

struct match {
    int length, distance;
};

static unsigned char text[MOST_BYTES + 8];
static int newest[1 << HASH_BITS], older[MOST_BYTES]; /* positions plus one */
static int size, window_bits, depth, hashed_bytes;

static void put_bits(uint32_t bits, int count) {
    static uint64_t pending;
    static int held;
    pending = pending << count | bits;
    for (held += count; held >= 8; held -= 8)
        putchar((int)(pending >> (held - 8) & 255));
}

static void put_gamma(uint32_t number) {
    int width = 0;
    while (number >> (width + 1))
        width++;
    put_bits(number, 2 * width + 1);
}

static uint32_t hash_at(int position) {
    uint32_t hash = 0;
    for (int i = 0; i < hashed_bytes; i++)
        hash = (hash + text[position + i]) * 2654435761u;
    return hash >> (32 - HASH_BITS);
}

static struct match longest_match(int position) {
    static int indexed;
    for (; indexed < position; indexed++) {
        int *slot = &newest[hash_at(indexed)];
        older[indexed] = *slot;
        *slot = indexed + 1;
    }
    struct match best = {0, 0};
    int limit = size - position < LONGEST ? size - position : LONGEST;
    int from = newest[hash_at(position)] - 1;
    for (int tries = depth; tries && from >= 0 && position - from < 1 << window_bits; tries--) {
        int length = 0;
        while (length < limit && text[from + length] == text[position + length])
            length++;
        if (length > best.length)
            best = (struct match){length, position - from};
        from = older[from] - 1;
    }
    return best;
}

int main(int argc, char **argv) {
    FILE *file = argc == 6 ? fopen(argv[1], "rb") : NULL;
    if (!file) {
        fputs("usage: compress FILE WINDOW_BITS DEPTH HASHED_BYTES LAZY\n", stderr);
        return 2;
    }
    size = (int)fread(text, 1, MOST_BYTES, file);
    window_bits = atoi(argv[2]);
    depth = atoi(argv[3]);
    hashed_bytes = atoi(argv[4]);
    int is_lazy = atoi(argv[5]);

    put_bits((uint32_t)size, 24);
    for (int position = 0; position < size;) {
        struct match match = longest_match(position);
        if (match.length < SHORTEST ||
            (is_lazy && longest_match(position + 1).length > match.length + 1)) {
            put_bits(text[position++], 9);
            continue;
        }
        put_bits(1, 1);
        put_gamma((uint32_t)(match.length - SHORTEST + 1));
        put_bits((uint32_t)match.distance, window_bits);
        position += match.length;
    }
    put_bits(0, 7);
    return 0;
}
