/* Differentiates a formula of SIZE terms, with counted references as Python's objects have.
 * Sizes: 3 12 60 400 3000 */
#include "suite.h"

typedef enum { NUMBER, VARIABLE, SUM, PRODUCT } Kind;

typedef struct Term {
    Kind kind;
    u32 references, value;
    struct Term *left, *right;
} Term;

static Term *formula;

/* Takes over the references to `left` and `right`. */
static Term *make(Kind kind, u32 value, Term *left, Term *right) {
    Term *term = malloc(sizeof *term);
    REQUIRE(term);
    *term = (Term){kind, 1, value, left, right};
    return term;
}

static Term *share(Term *term) {
    term->references++;
    return term;
}

static void release(Term *term) {
    if (!term || --term->references)
        return;
    release(term->left);
    release(term->right);
    free(term);
}

static Term *derive(Term *term) {
    if (!term->left)
        return make(NUMBER, term->kind == VARIABLE, NULL, NULL);
    Term *left = derive(term->left), *right = derive(term->right);
    if (term->kind == PRODUCT) {
        left = make(PRODUCT, 0, left, share(term->right));
        right = make(PRODUCT, 0, share(term->left), right);
    }
    return make(SUM, 0, left, right);
}

static u32 evaluate(const Term *term, u32 x) {
    if (!term->left)
        return term->kind == VARIABLE ? x : term->value;
    u32 left = evaluate(term->left, x), right = evaluate(term->right, x);
    return term->kind == SUM ? left + right : left * right;
}

static Term *grow(u32 terms) {
    if (terms == 1) {
        u32 value = random32();
        return make(value % 3 ? VARIABLE : NUMBER, value, NULL, NULL);
    }
    Term *left = grow(terms / 2), *right = grow(terms - terms / 2);
    return make(terms < 4 || below(3) == 0 ? PRODUCT : SUM, 0, left, right);
}

static void prepare(u32 size) {
    formula = grow(size);
}

static void work(u32 size) {
    (void)size;
    Term *slope = derive(formula);
    emit(evaluate(slope, random32()));
    release(slope);
}
