/* Joins SIZE nodes by random edges into components, with union and find.
 * Sizes: 400 4000 30000 150000 500000 */
#include "suite.h"

static u32 *parents, *weights;

static u32 find(u32 node) {
    while (parents[node] != node) {
        parents[node] = parents[parents[node]];
        node = parents[node];
    }
    return node;
}

static void prepare(u32 size) {
    ALLOCATE(parents, size);
    ALLOCATE(weights, size);
}

static void work(u32 size) {
    for (u32 node = 0; node < size; node++)
        parents[node] = node, weights[node] = 1;
    for (u32 edge = 0; edge < size; edge++) {
        u32 heavy = find(below(size)), light = find(below(size));
        if (heavy == light)
            continue;
        if (weights[heavy] < weights[light])
            SWAP(u32, heavy, light);
        parents[light] = heavy;
        emit(weights[heavy] += weights[light]);
    }
}
