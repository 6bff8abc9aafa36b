/* Evaluates a syntax tree of SIZE nodes through function pointers, as virtual calls do.
 * Sizes: 15 200 2000 20000 200000 */
#include "suite.h"

typedef struct Node {
    u32 (*evaluate)(const struct Node *);
    struct Node *left, *right;
    u32 value;
} Node;

static Node *root;
static u32 variables[8];

static u32 value_of(const Node *node) {
    return node->evaluate(node);
}
static u32 constant(const Node *node) {
    return node->value;
}
static u32 variable(const Node *node) {
    return variables[node->value % 8];
}
static u32 sum(const Node *node) {
    return value_of(node->left) + value_of(node->right);
}
static u32 difference(const Node *node) {
    return value_of(node->left) - value_of(node->right);
}
static u32 product(const Node *node) {
    return value_of(node->left) * (value_of(node->right) | 1);
}
static u32 mixture(const Node *node) {
    return rotate(value_of(node->left), 9) ^ value_of(node->right);
}

static Node *grow(u32 leaves) {
    static u32 (*const operators[])(const Node *) = {sum, difference, product, mixture};
    Node *node;
    ALLOCATE(node, 1);
    if (leaves == 1) {
        node->evaluate = below(2) ? constant : variable;
        node->value = random32();
        return node;
    }
    u32 on_the_left = 1 + below(leaves - 1);
    node->evaluate = operators[below(4)];
    node->left = grow(on_the_left);
    node->right = grow(leaves - on_the_left);
    return node;
}

static void prepare(u32 size) {
    root = grow(size / 2 + 1);
}

static void work(u32 size) {
    (void)size;
    for (u32 i = 0; i < 8; i++)
        variables[i] = random32();
    emit(value_of(root));
}
