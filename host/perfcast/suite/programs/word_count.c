/* Counts the words in SIZE bytes of text, in a hash table with linear probing.
 * Sizes: 4000 20000 80000 300000 1000000 */
#include "suite.h"

enum { SLOTS = 1 << 14 }; /* twice the vocabulary */

static struct {
    const u8 *word;
    u32 length, count;
} table[SLOTS];
static u8 *text;

static u32 count_word(const u8 *word, u32 length) {
    u32 hash = 5381;
    for (u32 i = 0; i < length; i++)
        hash = hash * 33 ^ word[i];
    u32 slot = hash * 2654435761u >> 18;
    while (table[slot].word &&
           (table[slot].length != length || memcmp(table[slot].word, word, length)))
        slot = (slot + 1) % SLOTS;
    table[slot].word = word;
    table[slot].length = length;
    return ++table[slot].count;
}

static void prepare(u32 size) {
    text = make_text(size);
}

static void work(u32 size) {
    for (u32 start = 0, end = 0; end < size; end++)
        if (text[end] < 'a') {
            emit(count_word(text + start, end - start));
            start = end + 1;
        }
}
