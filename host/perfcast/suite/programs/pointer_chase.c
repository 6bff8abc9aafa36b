/* Follows a random cycle through SIZE kilobytes, each load waiting for the last.
 * Sizes: 8 64 256 1024 4096 32768 */
#include "suite.h"

static struct Line {
    u32 next, padding[15];
} *lines; /* an index has one width everywhere */
static u32 at;

static void prepare(u32 size) {
    u32 count = size * 16;
    ALLOCATE(lines, count);
    for (u32 i = 1; i < count; i++) { /* splice each line into the cycle */
        struct Line *before = &lines[below(i)];
        lines[i].next = before->next;
        before->next = i;
    }
}

static void work(u32 size) {
    (void)size;
    for (u32 hop = 0; hop < 1000; hop++)
        emit(at = lines[at].next);
}
