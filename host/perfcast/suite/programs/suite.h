/* What the programs of the suite share. Each defines prepare() and work(), and is run as
 *
 *     PROGRAM SIZE ROUNDS [CHECKSUM]
 *
 * It prints the checksum of all rounds, and fails unless that of the first round is CHECKSUM.
 *
 * So that every compiler and processor agrees:
 * - integers have fixed widths, and only unsigned ones wrap;
 * - no expression draws two random numbers, for their order would be unspecified;
 * - a floating-point result is emitted only where the exact answer is a whole number, far from
 *   any rounding boundary, so that fused and reordered arithmetic cannot change it. */
#ifndef SUITE_H
#define SUITE_H

#define _DEFAULT_SOURCE
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;

#define PI 3.14159265358979323846
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define SWAP(type, a, b)                                                                           \
    do {                                                                                           \
        type swapped = (a);                                                                        \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)
#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))
#define ALLOCATE(pointer, count) REQUIRE((pointer) = calloc(count, sizeof *(pointer)))

static void prepare(u32 size); /* once: allocate, and make the input */
static void work(u32 size);    /* one round, which emits its results */

static u32 random_state = 2463534242u;
static u32 checksum = 2166136261u;

static void fail(const char *condition) {
    fprintf(stderr, "check failed: %s\n", condition);
    exit(EXIT_FAILURE);
}

static inline u32 rotate(u32 word, u32 left) {
    return word << left | word >> (32 - left);
}

static inline u32 random32(void) {
    random_state ^= random_state << 13;
    random_state ^= random_state >> 17;
    return random_state ^= random_state << 5;
}

static inline u32 below(u32 limit) {
    return (u32)((u64)random32() * limit >> 32);
}

static inline i32 between(i32 low, i32 high) {
    return low + (i32)below((u32)(high - low + 1));
}

static inline void emit(u32 value) {
    checksum = (rotate(checksum, 5) ^ value) * 2654435761u + 1;
}

static inline void emit_whole(double value) {
    emit((u32)(i32)(value + (value < 0 ? -0.5 : 0.5)));
}

static inline u8 *make_noise(u32 length) {
    u8 *bytes;
    ALLOCATE(bytes, length);
    for (u32 i = 0; i < length; i++)
        bytes[i] = (u8)random32();
    return bytes;
}

/* Lines of made-up words, a few of them common and most of them rare; ends in a zero byte. */
static inline u8 *make_text(u32 length) {
    static const char letters[] = "eeetttaaooiinnsshrrdlcumwfgypbvk";
    u8 *text;
    ALLOCATE(text, length + 16);
    for (u32 at = 0; at < length;) {
        u32 rarity = below(14), word = (1 + below(1u << rarity)) * 2654435761u;
        for (u32 left = 2 + word % 7; left; left--, word = word * 69069 + 1)
            text[at++] = (u8)letters[word >> 27];
        text[at++] = below(8) ? ' ' : '\n';
    }
    text[length] = 0;
    return text;
}

/* A square grey image: shaded tiles with a little noise. */
static inline u8 *make_image(u32 side) {
    u8 *pixels;
    ALLOCATE(pixels, side * side);
    for (u32 y = 0; y < side; y++)
        for (u32 x = 0; x < side; x++)
            pixels[y * side + x] = (u8)((x / 24 ^ y / 20) * 37 + x + y / 2 + below(12));
    return pixels;
}

/* Sound: a resonator that is driven by noise. */
static inline i16 *make_sound(u32 length) {
    i16 *samples;
    ALLOCATE(samples, length);
    i32 level = 0, slope = 0;
    for (u32 i = 0; i < length; i++) {
        slope += between(-200, 200) - level / 16 - slope / 32;
        level += slope;
        samples[i] = (i16)CLAMP(level, -32768, 32767);
    }
    return samples;
}

int main(int count, char **words) {
    u32 size = count > 2 ? (u32)strtoul(words[1], NULL, 10) : 0;
    u32 rounds = count > 2 ? (u32)strtoul(words[2], NULL, 10) : 0;
    if (!size || !rounds) {
        fprintf(stderr, "usage: %s SIZE ROUNDS [CHECKSUM]\n", words[0]);
        return 2;
    }
    void (*volatile opaque_work)(u32) = work; /* no optimiser may merge the rounds */
    prepare(size);
    opaque_work(size);
    if (count > 3 && checksum != strtoul(words[3], NULL, 16)) {
        fprintf(stderr, "checksum %08" PRIx32 " should be %s: try other compiler flags\n", checksum,
                words[3]);
        return EXIT_FAILURE;
    }
    while (--rounds)
        opaque_work(size);
    printf("%08" PRIx32 "\n", checksum);
    return EXIT_SUCCESS;
}

#endif
