/* Matches pattern number SIZE all along a text, by backtracking.
 * Sizes: 1 2 3 4 5 */
#include "suite.h"

enum { LENGTH = 30000 };

static const char *const patterns[] = {"the", "e.t.a", " t.*s\n", "e*t*a*o*n ", "s.*e.*t.*kk"};
static char *text;

static int accepts(char wanted, char found) {
    return found && (wanted == '.' ? found != '\n' : wanted == found);
}

static int matches(const char *pattern, const char *at) {
    for (; *pattern; pattern++, at++) {
        if (pattern[1] == '*') {
            while (!matches(pattern + 2, at))
                if (!accepts(*pattern, *at++))
                    return 0;
            return 1;
        }
        if (!accepts(*pattern, *at))
            return 0;
    }
    return 1;
}

static void prepare(u32 size) {
    REQUIRE(size <= 5);
    text = (char *)make_text(LENGTH);
}

static void work(u32 size) {
    for (u32 at = 0; at < LENGTH; at++)
        if (matches(patterns[size - 1], text + at))
            emit(at);
}
