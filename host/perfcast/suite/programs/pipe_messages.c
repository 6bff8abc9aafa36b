/* Sends messages of SIZE bytes through a pipe: two system calls each.
 * Sizes: 16 128 1024 4096 */
#include "suite.h"

#include <unistd.h>

static int ends[2];
static u8 *sent, *received;

static void prepare(u32 size) {
    REQUIRE(pipe(ends) == 0);
    sent = make_noise(size);
    ALLOCATE(received, size);
}

static void work(u32 size) {
    for (u32 i = 0; i < 256; i++)
        sent[i % size] ^= (u8)random32();
    REQUIRE(write(ends[1], sent, size) == (ssize_t)size);
    REQUIRE(read(ends[0], received, size) == (ssize_t)size);
    for (u32 i = 0; i < size; i++)
        emit(received[i]);
}
