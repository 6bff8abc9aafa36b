/* Sorts the lines of SIZE bytes of text with the C library's qsort and strcmp.
 * Sizes: 8000 40000 150000 500000 1500000 */
#include "suite.h"

static char *text, **lines;
static u32 count;

static int compare(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void prepare(u32 size) {
    text = (char *)make_text(size);
    ALLOCATE(lines, size / 3 + 1);
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
        lines[count++] = line;
}

static void work(u32 size) {
    (void)size;
    for (u32 left = count; left > 1; left--) {
        u32 other = below(left);
        SWAP(char *, lines[left - 1], lines[other]);
    }
    qsort(lines, count, sizeof *lines, compare);
    for (u32 i = 0; i < count; i++)
        emit((u32)strlen(lines[i]) << 8 | (u8)lines[i][1]);
}
