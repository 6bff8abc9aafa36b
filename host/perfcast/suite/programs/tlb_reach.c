/* Touches one word in each of SIZE pages: little data, but many translations.
 * Sizes: 8 48 256 1500 8000 */
#include "suite.h"

enum { PAGE_WORDS = 1024, LINE_WORDS = 16 };

static u32 *words;

static void prepare(u32 size) {
    ALLOCATE(words, size * PAGE_WORDS);
}

static void work(u32 size) {
    for (u32 touch = 0; touch < 1000; touch++) {
        u32 page = below(size), line = page % (PAGE_WORDS / LINE_WORDS); /* uses every cache set */
        emit(words[page * PAGE_WORDS + line * LINE_WORDS] += touch);
    }
}
