/* Parses about SIZE bytes of JSON by recursive descent.
 * Sizes: 1000 8000 50000 250000 900000 */
#include "suite.h"

static char *document;
static const char *at;

static char *write_value(char *end, u32 depth) {
    u32 kind = below(depth < 4 ? 5 : 3);
    if (kind == 0)
        return end + sprintf(end, "%" PRId32, between(-999, 99999));
    if (kind == 1)
        return end + sprintf(end, "%s", below(2) ? "true" : "null");
    if (kind == 2)
        return end + sprintf(end, "\"%s\"", &"sensor \\\"left\\\" is ready"[below(7)]);
    *end++ = kind == 3 ? '[' : '{';
    for (u32 left = 1 + below(4); left; left--) {
        if (kind == 4)
            end += sprintf(end, "\"key%" PRIu32 "\": ", left);
        end = write_value(end, depth + 1);
        *end++ = left > 1 ? ',' : kind == 3 ? ']' : '}';
    }
    return end;
}

static u32 parse_value(void) {
    while (*at == ' ')
        at++;
    u32 hash = (u8)*at++;
    switch (hash) {
    case '[':
    case '{':
        do
            hash = hash * 31 + parse_value();
        while (*at++ == ',' || at[-1] == ':');
        REQUIRE(at[-1] == ']' || at[-1] == '}');
        return hash;
    case '"':
        for (; *at != '"'; at++) {
            at += *at == '\\';
            hash = hash * 33 + (u8)*at;
        }
        at++;
        return hash;
    case 't':
    case 'n':
        REQUIRE(!strncmp(at, hash == 't' ? "rue" : "ull", 3));
        at += 3;
        return hash;
    default:
        while (*at >= '0' && *at <= '9')
            hash = hash * 10 + (u32)(*at++ - '0');
        return hash;
    }
}

static void prepare(u32 size) {
    ALLOCATE(document, size + 16384); /* room for the longest last value */
    for (char *end = document; end < document + size; *end++ = '\n')
        end = write_value(end, 0);
}

static void work(u32 size) {
    (void)size;
    for (at = document; *at; at++)
        emit(parse_value());
}
