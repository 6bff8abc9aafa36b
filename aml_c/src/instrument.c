/* The two calls of Saeed et al., on top of the handle. */
#include "event.h"

#include <inttypes.h>
#include <stdatomic.h>

struct measurement {
    struct measurement *next;
    struct aml_counters counters;
    struct event events[AML_MAX_EVENTS];
};

static struct measurement *running;
static atomic_int list_is_busy;

static void lock_list(void) {
    while (atomic_exchange(&list_is_busy, 1))
        sched_yield();
}

static void report(struct measurement *measurement) {
    int64_t counts[AML_MAX_EVENTS];
    aml_read(&measurement->counters, counts);
    for (int i = 0; i < measurement->counters.size; i++) {
        uint64_t code = measurement->events[i].config;
        if (counts[i] >= 0)
            fprintf(stderr, "aml: 0x%02" PRIx64 " %" PRId64 "\n", code, counts[i]);
        else
            fprintf(stderr, "aml: 0x%02" PRIx64 " not counted: %s\n", code,
                    aml_explain((int)counts[i]));
    }
}

__attribute__((noinline)) static int prepare(const uint64_t *event_list, int event_count) {
    if (!event_list || event_count < 1 || event_count > AML_MAX_EVENTS) {
        fprintf(stderr, "aml: instrument_start takes 1 to %d events\n", AML_MAX_EVENTS);
        return -EINVAL;
    }
    struct measurement *measurement = malloc(sizeof *measurement);
    if (!measurement)
        return -ENOMEM;
    for (int i = 0; i < event_count; i++)
        measurement->events[i] = (struct event){.type = TYPE_RAW, .config = event_list[i]};
    int error =
        aml_open_events(&measurement->counters, measurement->events, event_count, AML_INHERIT);
    if (error) {
        fprintf(stderr, "aml: nothing is counted: %s\n", aml_explain(error));
        free(measurement);
        return error;
    }
    lock_list();
    measurement->next = running;
    running = measurement;
    list_is_busy = 0;
    return measurement->counters.leader;
}

__attribute__((noinline)) static int finish(int fd) {
    lock_list();
    struct measurement **link = &running;
    while (*link && (*link)->counters.leader != fd)
        link = &(*link)->next;
    struct measurement *measurement = *link;
    if (measurement)
        *link = measurement->next;
    list_is_busy = 0;
    if (!measurement)
        return -EBADF;
    report(measurement);
    aml_close(&measurement->counters);
    free(measurement);
    return 0;
}

/* The work is kept out of these two, so that little of them is counted. */
int instrument_start(const uint64_t *event_list, int event_count) {
    int fd = prepare(event_list, event_count);
    aml_sys_control(fd, EVENT_ENABLE);
    return fd;
}

int instrument_stop(int fd) {
    aml_sys_control(fd, EVENT_DISABLE);
    return finish(fd);
}
