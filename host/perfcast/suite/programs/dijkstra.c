/* Dijkstra's shortest paths over a terrain of SIZE by SIZE cells, with a binary heap.
 * Sizes: 12 32 80 160 360 */
#include "suite.h"

static u8 *costs;
static u32 *distances, queued;
static u64 *heap; /* the distance above the cell; the root is at 1 */

static void reach(u32 cell, u32 before) {
    u32 distance = before + 1 + costs[cell];
    if (distance >= distances[cell])
        return;
    distances[cell] = distance;
    u64 entry = (u64)distance << 32 | cell;
    u32 at = ++queued;
    for (; at > 1 && heap[at / 2] > entry; at /= 2)
        heap[at] = heap[at / 2];
    heap[at] = entry;
}

static u32 take_nearest(void) {
    u64 nearest = heap[1], last = heap[queued--];
    u32 at = 1;
    for (u32 child = 2; child <= queued; at = child, child *= 2) {
        child += child < queued && heap[child + 1] < heap[child];
        if (last <= heap[child])
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return (u32)nearest;
}

static void prepare(u32 size) {
    costs = make_noise(size * size);
    ALLOCATE(distances, size * size);
    ALLOCATE(heap, size * size + 1);
}

static void work(u32 size) {
    memset(distances, 0xff, size * size * sizeof *distances);
    reach(below(size * size), 0);
    while (queued) {
        u32 cell = take_nearest(), distance = distances[cell], x = cell % size, y = cell / size;
        emit(distance);
        if (x > 0)
            reach(cell - 1, distance);
        if (x + 1 < size)
            reach(cell + 1, distance);
        if (y > 0)
            reach(cell - size, distance);
        if (y + 1 < size)
            reach(cell + size, distance);
    }
}
