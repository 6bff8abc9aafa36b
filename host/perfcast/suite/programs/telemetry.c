/* Prints and reads back records of SIZE fields with the C library's snprintf and strtod.
 * Sizes: 1 3 10 40 */
#include "suite.h"

static char *record;

static void prepare(u32 size) {
    ALLOCATE(record, 48 * size);
}

static void work(u32 size) {
    char *at = record;
    for (u32 field = 0; field < size; field++) {
        i32 reading = between(-99999, 99999);
        at += snprintf(at, 48, "%s,%" PRIx32 ",%.3f;", reading % 2 ? "volts" : "degrees",
                       below(1u << 24), reading / 8.0);
    }
    for (at = record; *at; at++) {
        emit((u32)strtoul(strchr(at, ',') + 1, &at, 16));
        emit_whole(8 * strtod(at + 1, &at));
    }
}
