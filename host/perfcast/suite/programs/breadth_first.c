/* Breadth-first search of a random graph with SIZE nodes.
 * Sizes: 300 3000 20000 100000 300000 */
#include "suite.h"

enum { DEGREE = 4 };

static u32 *edges, *depths, *queue;

static void prepare(u32 size) {
    ALLOCATE(edges, size * DEGREE);
    ALLOCATE(depths, size);
    ALLOCATE(queue, size);
    for (u32 i = 0; i < size * DEGREE; i++)
        edges[i] = below(size);
}

static void work(u32 size) {
    memset(depths, 0, size * sizeof *depths);
    queue[0] = below(size);
    depths[queue[0]] = 1;
    for (u32 head = 0, tail = 1; head < tail; head++) {
        u32 node = queue[head];
        emit(node + depths[node]);
        for (u32 i = 0; i < DEGREE; i++) {
            u32 next = edges[node * DEGREE + i];
            if (!depths[next]) {
                depths[next] = depths[node] + 1;
                queue[tail++] = next;
            }
        }
    }
}
