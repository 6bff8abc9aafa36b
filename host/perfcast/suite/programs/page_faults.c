/* Maps SIZE kilobytes of fresh memory, writes to a part of each page, and unmaps them.
 * Sizes: 16 128 1024 8192 */
#include "suite.h"

#include <sys/mman.h>

enum { PAGE_WORDS = 1024, USED_WORDS = 256 };

static void prepare(u32 size) {
    (void)size;
}

static void work(u32 size) {
    size_t bytes = (size_t)size * 1024;
    u32 *words = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(words != MAP_FAILED);
    for (u32 page = 0; page < size / 4; page++) {
        for (u32 i = 0; i < USED_WORDS; i++)
            words[page * PAGE_WORDS + i] = random32();
        emit(words[page * PAGE_WORDS + below(USED_WORDS)]);
    }
    REQUIRE(munmap(words, bytes) == 0);
}
