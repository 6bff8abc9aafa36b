/* Collects the garbage in a heap of SIZE objects, and fills the gaps with new ones.
 * Sizes: 500 4000 20000 70000 200000 */
#include "suite.h"

enum { FIELDS = 3 };

static struct Object {
    u32 is_marked, count, fields[FIELDS], payload[3];
} *heap;
static u32 *pending;

static void renew(struct Object *object, u32 size) {
    object->count = below(FIELDS + 1);
    for (u32 i = 0; i < object->count; i++)
        object->fields[i] = below(size);
    object->payload[object->count % 3] = random32();
}

static void prepare(u32 size) {
    ALLOCATE(heap, size);
    ALLOCATE(pending, size * FIELDS + 1);
    for (u32 i = 0; i < size; i++)
        renew(&heap[i], size);
}

static void work(u32 size) {
    for (u32 root = 0; root < 32; root++) {
        pending[0] = below(size);
        for (u32 waiting = 1; waiting;) {
            struct Object *object = &heap[pending[--waiting]];
            for (u32 i = 0; !object->is_marked && i < object->count; i++)
                pending[waiting++] = object->fields[i];
            object->is_marked = 1;
        }
    }
    for (struct Object *object = heap; object < heap + size; object++) {
        if (object->is_marked)
            emit(object->payload[0]);
        else
            renew(object, size);
        object->is_marked = 0;
    }
}
