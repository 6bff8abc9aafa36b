/* Looks up names among SIZE, in a chained hash table like that of a scripting language.
 * Sizes: 600 5000 20000 50000 120000 */
#include "suite.h"

static struct Entry {
    struct Entry *next;
    char *name;
    u32 uses;
} **buckets;

static u32 use(u32 number, u32 size) {
    char name[16];
    u32 length = 0, hash = 2166136261u;
    for (number = number * 2654435761u | 1; number; number /= 26) {
        name[length] = (char)('a' + number % 26);
        hash = (hash ^ (u8)name[length++]) * 16777619;
    }
    name[length++] = 0;
    struct Entry **link = &buckets[hash % (size / 2)];
    while (*link && strcmp((*link)->name, name))
        link = &(*link)->next;
    if (!*link) {
        ALLOCATE(*link, 1);
        ALLOCATE((*link)->name, length);
        memcpy((*link)->name, name, length);
    }
    return ++(*link)->uses;
}

static void prepare(u32 size) {
    ALLOCATE(buckets, size / 2);
}

static void work(u32 size) {
    for (u32 turn = 0; turn < 2000; turn++)
        emit(use(below(size), size));
}
