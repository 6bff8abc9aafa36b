/* Inserts SIZE keys into a B-tree, as a database index does, and walks it in order.
 * Sizes: 300 2000 10000 40000 120000 */
#include "suite.h"

enum { HALF = 15, FULL = 2 * HALF + 1 };

typedef struct Node {
    u32 count, keys[FULL];
    struct Node *children[FULL + 1];
} Node;

static void put(Node *node, u32 at, u32 key, Node *right) {
    u32 moved = node->count++ - at;
    memmove(node->keys + at + 1, node->keys + at, moved * sizeof key);
    memmove(node->children + at + 2, node->children + at + 1, moved * sizeof right);
    node->keys[at] = key;
    node->children[at + 1] = right;
}

static void split(Node *parent, u32 at) {
    Node *left = parent->children[at], *right;
    ALLOCATE(right, 1);
    left->count = right->count = HALF;
    memcpy(right->keys, left->keys + HALF + 1, HALF * sizeof(u32));
    memcpy(right->children, left->children + HALF + 1, (HALF + 1) * sizeof right);
    put(parent, at, left->keys[HALF], right);
}

static void insert(Node *node, u32 key) {
    u32 at = 0;
    while (at < node->count && node->keys[at] < key)
        at++;
    if (!node->children[0]) {
        put(node, at, key, NULL);
        return;
    }
    if (node->children[at]->count == FULL) {
        split(node, at);
        at += node->keys[at] < key;
    }
    insert(node->children[at], key);
}

static void emit_and_free(Node *node) {
    for (u32 at = 0; at <= node->count; at++) {
        if (node->children[0])
            emit_and_free(node->children[at]);
        if (at < node->count)
            emit(node->keys[at]);
    }
    free(node);
}

static void prepare(u32 size) {
    (void)size;
}

static void work(u32 size) {
    Node *root;
    ALLOCATE(root, 1);
    for (u32 i = 0; i < size; i++) {
        if (root->count == FULL) {
            Node *old = root;
            ALLOCATE(root, 1);
            root->children[0] = old;
            split(root, 0);
        }
        insert(root, random32());
    }
    emit_and_free(root);
}
