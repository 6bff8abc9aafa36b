/* Work of a known size. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* One page fault each. */
static inline void touch_pages(long count) {
    long size = sysconf(_SC_PAGESIZE);
    void *pages =
        mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, count * size, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++)
        ((volatile char *)pages)[i * size] = 1;
    munmap(pages, count * size);
}

/* Two instructions a round on Arm. */
static inline void spin(long rounds) {
#if defined(__aarch64__) || defined(__arm__)
    __asm__ volatile("1: subs %0, %0, #1; bne 1b" : "+r"(rounds) : : "cc");
#else
    for (volatile long left = rounds; left; left = left - 1)
        continue;
#endif
}
