/* Routes packets by the longest of SIZE address prefixes, in a binary trie.
 * Sizes: 60 600 4000 20000 60000 */
#include "suite.h"

enum { SHORTEST = 12, LONGEST = 28 };

static struct Node {
    u32 children[2], port;
} *nodes;
static u32 *networks;

static void prepare(u32 size) {
    ALLOCATE(nodes, size * LONGEST + 1);
    ALLOCATE(networks, size);
    for (u32 route = 0, used = 1; route < size; route++) {
        u32 address = networks[route] = random32(), node = 0;
        for (i32 bits = between(SHORTEST, LONGEST); bits; bits--, address <<= 1) {
            u32 *child = &nodes[node].children[address >> 31];
            node = *child ? *child : (*child = used++);
        }
        nodes[node].port = 1 + route % 48;
    }
}

static void work(u32 size) {
    for (u32 packet = 0; packet < 1000; packet++) {
        u32 address = networks[below(size)], node = 0, port = 0;
        for (address ^= below(256); (node = nodes[node].children[address >> 31]); address <<= 1)
            if (nodes[node].port)
                port = nodes[node].port;
        emit(port);
    }
}
