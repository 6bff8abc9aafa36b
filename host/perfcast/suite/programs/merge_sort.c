/* Merge sort of pointers to SIZE records, by a name that each points to.
 * Sizes: 200 2000 10000 30000 70000 */
#include "suite.h"

enum { NAME = 12, SPACING = 48 };

typedef struct {
    const u8 *name;
    u32 number, details[8];
} Record;

static Record *records, **order, **spare;
static u8 *text;

static void sort(Record **from, Record **to, u32 count) {
    if (count < 2)
        return;
    u32 half = count / 2, left = 0, right = half;
    sort(to, from, half);
    sort(to + half, from + half, count - half);
    while (left < half || right < count) {
        int takes_left = right == count ||
                         (left < half && memcmp(from[left]->name, from[right]->name, NAME) <= 0);
        *to++ = takes_left ? from[left++] : from[right++];
    }
}

static void prepare(u32 size) {
    ALLOCATE(text, size * SPACING);
    ALLOCATE(records, size);
    ALLOCATE(order, size);
    ALLOCATE(spare, size);
    for (u32 i = 0; i < size; i++) {
        for (u32 letter = 0; letter < NAME; letter++)
            text[i * SPACING + letter] = (u8)between('a', 'h');
        records[i].name = text + i * SPACING;
        records[i].number = i;
    }
}

static void work(u32 size) {
    for (u32 i = 0; i < size; i++)
        order[i] = spare[i] = &records[below(size)];
    sort(spare, order, size);
    for (u32 i = 0; i < size; i++)
        emit(order[i]->number);
}
