#include "names.h"

#include "text.h"

/* As perf spells them. A word's place in its list is the kernel's number for it. */
static const char HARDWARE[] = "cycles|cpu-cycles instructions cache-references cache-misses "
                               "branches|branch-instructions branch-misses bus-cycles "
                               "stalled-cycles-frontend stalled-cycles-backend ref-cycles";
static const char SOFTWARE[] = "cpu-clock task-clock page-faults|faults context-switches|cs "
                               "cpu-migrations|migrations minor-faults major-faults "
                               "alignment-faults emulation-faults";
static const char CACHES[] = "L1-dcache- L1-icache- LLC- dTLB- iTLB- branch- node-";
static const char ACCESSES[] = "loads stores prefetches";
static const char MISSES[] = "load-misses store-misses prefetch-misses";

/* Finds the word that *name is, or for a word that ends in a dash, starts with; moves past it. */
static bool take_word(const char **name, const char *words, uint64_t *place) {
    for (*place = 0;; *place += *words++ == ' ') {
        size_t length = strcspn(words, " |");
        if (!strncasecmp(*name, words, length) && (words[length - 1] == '-' || !(*name)[length])) {
            *name += length;
            return true;
        }
        words += length;
        if (!*words)
            return false;
    }
}

static bool parse_cache_event(const char *name, uint64_t *config) {
    uint64_t cache, operation;
    if (!take_word(&name, CACHES, &cache))
        return false;
    bool miss = take_word(&name, MISSES, &operation);
    if (!miss && !take_word(&name, ACCESSES, &operation))
        return false;
    *config = cache | operation << 8 | (uint64_t)miss << 16;
    return true;
}

/* TYPE:CONFIG[:CONFIG1[:CONFIG2]] */
static bool parse_numbers(const char *name, struct event *event) {
    uint64_t type, *fields[] = {&event->config, &event->config1, &event->config2};
    if (!aml_take_number(&name, 10, &type) || type > UINT32_MAX || *name != ':')
        return false;
    event->type = (uint32_t)type;
    for (int i = 0; i < LENGTH(fields) && *name == ':'; i++) {
        name++;
        if (!aml_take_number(&name, 10, fields[i]))
            return false;
    }
    return !*name;
}

static bool parse_raw_code(const char *name, uint64_t *config) {
    if (*name == 'r')
        name++;
    else if (strncmp(name, "0x", 2))
        return false;
    return aml_take_number(&name, 16, config) && !*name;
}

static bool parse_event(const char *name, struct event *event) {
    if (strchr(name, ':'))
        return parse_numbers(name, event);
    if (take_word(&name, HARDWARE, &event->config))
        event->type = TYPE_HARDWARE;
    else if (take_word(&name, SOFTWARE, &event->config))
        event->type = TYPE_SOFTWARE;
    else if (parse_cache_event(name, &event->config))
        event->type = TYPE_CACHE;
    else if (parse_raw_code(name, &event->config))
        event->type = TYPE_RAW;
    else
        return false;
    return true;
}

int aml_parse_events(const char *list, struct event *events, int *count) {
    do {
        if (*count == AML_MAX_EVENTS)
            return -E2BIG;
        list += strspn(list, " ");
        size_t length = strcspn(list, ",");
        struct event *event = &events[*count];
        *event = (struct event){.name = list, .name_length = (int)length};
        while (event->name_length && list[event->name_length - 1] == ' ')
            event->name_length--;
        char name[80] = "";
        if (length < sizeof name)
            memcpy(name, list, (size_t)event->name_length);
        if (!parse_event(name, event))
            return -EBADMSG;
        ++*count;
        list += length;
    } while (*list++);
    return 0;
}
