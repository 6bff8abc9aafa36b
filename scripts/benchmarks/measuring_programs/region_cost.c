/* usage: region_cost TOOL EVENT ROUNDS REGIONS
 *
 * Runs so many regions of so many rounds each. Prints the count of them all, or -1 where the tool
 * tells none, and the nanoseconds that they took. */
#include <aml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef WITH_PAPI
#include <papi.h>
#endif

static long rounds, regions;
static long long nanoseconds;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((noinline)) static void work(void) {
    for (long left = rounds; left; left--)
        __asm__ volatile("");
}

/* With no rounds, nothing at all comes between a tool's two calls. */
#define REPEAT(start, stop)                                                                        \
    do {                                                                                           \
        nanoseconds = -now();                                                                      \
        for (long i = 0; i < regions && rounds; i++)                                               \
            start, work(), stop;                                                                   \
        for (long i = 0; i < regions && !rounds; i++)                                              \
            start, stop;                                                                           \
        nanoseconds += now();                                                                      \
    } while (0)

static long long with_handle(const char *event, unsigned flags) {
    struct aml_counters counters;
    int64_t count;
    if (aml_open(&counters, event, flags) || counters.user_reads != !!flags)
        exit(1);
    REPEAT(aml_start(&counters), aml_stop(&counters));
    if (aml_read(&counters, &count))
        exit(1);
    return count;
}

#ifdef WITH_PAPI
static long long with_papi(void) {
    int set = PAPI_NULL;
    long long count, total = 0;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) ||
        PAPI_add_event(set, PAPI_TOT_INS) || PAPI_start(set) || PAPI_stop(set, &count))
        exit(1);
    REPEAT(PAPI_start(set), (PAPI_stop(set, &count), total += count));
    return total;
}
#endif

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    const char *tool = argv[1];
    long long count = -1;
    rounds = atol(argv[3]);
    regions = atol(argv[4]);
    if (!strcmp(tool, "none")) {
        REPEAT((void)0, (void)0);
    } else if (!strcmp(tool, "handle")) {
        count = with_handle(argv[2], 0);
    } else if (!strcmp(tool, "user-reads")) {
        count = with_handle(argv[2], AML_USER_READS);
    } else if (!strcmp(tool, "two-calls")) { /* once, and it prints its own count */
        return instrument_stop(instrument_start(&(uint64_t){0x08}, 1));
    } else if (!strcmp(tool, "named")) {
        aml_region_begin("first"); /* which finds the launcher */
        aml_region_end("first");
        REPEAT(aml_region_begin("region"), aml_region_end("region"));
#ifdef WITH_PAPI
    } else if (!strcmp(tool, "papi")) {
        count = with_papi();
#endif
    } else {
        return 2;
    }
    fprintf(stderr, "%lld %lld", count, nanoseconds);
    return 0;
}
