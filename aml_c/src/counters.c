/* The open-once handle. Its events are one group, which runs in one of two ways: switched on and
 * off by the kernel, or always on and read from user space at each start and stop. */
#include "event.h"

#include <stdatomic.h>

#define EACH_OPEN(counter, counters)                                                               \
    for (struct aml_counter *counter = (counters)->each, *end = counter + (counters)->size;        \
         counter < end; counter++)                                                                 \
        if (counter->fd >= 0)

__attribute__((noinline, cold)) static uint64_t value_from_kernel(struct aml_counter *counter) {
    struct event_reading reading = {0};
    int error = aml_sys_read(counter->fd, &reading);
    if (error)
        counter->error = error;
    return reading.value;
}

static inline uint64_t value_now(struct aml_counter *counter) {
    const volatile struct event_page *page = counter->page;
    uint32_t lock;
    uint64_t value;
    do { /* the kernel changes the lock whenever it moves or reloads the counter */
        lock = page->lock;
        atomic_signal_fence(memory_order_seq_cst);
        uint32_t index = page->index;
        if (!index)
            return value_from_kernel(counter);
        unsigned unused_bits = (64u - page->pmc_width) % 64;
        value = (uint64_t)page->offset;
        value +=
            (uint64_t)((int64_t)(aml_sys_read_register(index - 1) << unused_bits) >> unused_bits);
        atomic_signal_fence(memory_order_seq_cst);
    } while (page->lock != lock);
    return value;
}

__attribute__((noinline)) static int start_by_reading(struct aml_counters *counters) {
    EACH_OPEN(counter, counters) {
        counter->start = value_now(counter);
    }
    return 0;
}

__attribute__((noinline)) static int stop_by_reading(struct aml_counters *counters) {
    EACH_OPEN(counter, counters) {
        uint64_t value = value_now(counter);
        counter->total += value - counter->start;
        counter->start = value;
    }
    return 0;
}

int aml_start(struct aml_counters *counters) {
    if (counters->user_reads)
        return start_by_reading(counters);
    return aml_sys_control(counters->leader, EVENT_ENABLE);
}

int aml_stop(struct aml_counters *counters) {
    if (counters->user_reads)
        return stop_by_reading(counters);
    return aml_sys_control(counters->leader, EVENT_DISABLE);
}

static void unmap_pages(struct aml_counters *counters) {
    EACH_OPEN(counter, counters) {
        if (counter->page)
            aml_sys_unmap(counter->page);
        counter->page = NULL;
    }
}

static bool try_user_reads(struct aml_counters *counters) {
    bool granted = true;
    EACH_OPEN(counter, counters) {
        counter->page = aml_sys_map(counter->fd);
    }
    aml_sys_control(counters->leader, EVENT_ENABLE);
    EACH_OPEN(counter, counters) {
        const volatile struct event_page *page = counter->page;
        /* Arm sets the capability even when such reads are off. The index tells the truth. */
        granted = granted && page && page->cap_user_rdpmc && page->index;
    }
    if (!granted) {
        aml_sys_control(counters->leader, EVENT_DISABLE);
        unmap_pages(counters);
    }
    return granted;
}

int aml_open_events(struct aml_counters *counters, const struct event *events, int count,
                    unsigned flags) {
    if (!HAS_USER_READS || flags & AML_INHERIT) /* a register holds this thread's share only */
        flags &= ~(unsigned)AML_USER_READS;
    cpu_set_t cpus = {0};
    sched_getaffinity(0, sizeof cpus, &cpus);
    struct pmu pmu = aml_find_pmu(&cpus);
    *counters = (struct aml_counters){.size = count, .leader = -1};
    for (int i = 0; i < count; i++) {
        int fd = aml_open_event(&events[i], &pmu, flags, counters->leader);
        counters->each[i] = (struct aml_counter){.fd = fd, .error = fd < 0 ? fd : 0};
        if (counters->leader < 0 && fd >= 0)
            counters->leader = fd;
    }
    if (counters->leader < 0)
        return counters->each[0].error;
    counters->user_reads = flags & AML_USER_READS && try_user_reads(counters);
    aml_start(counters); /* once in vain, so that the first region meets no cold code */
    aml_stop(counters);
    aml_reset(counters);
    return 0;
}

int aml_open(struct aml_counters *counters, const char *list, unsigned flags) {
    struct event events[AML_MAX_EVENTS];
    int count = 0, error = list ? aml_parse_events(list, events, &count) : -EBADMSG;
    *counters = (struct aml_counters){.leader = -1};
    if (flags & ~(unsigned)(AML_KERNEL | AML_INHERIT | AML_USER_READS))
        return -EINVAL;
    return error ? error : aml_open_events(counters, events, count, flags);
}

static int64_t count_of(const struct aml_counter *counter, bool user_reads) {
    struct event_reading reading;
    int error = counter->error ? counter->error : aml_sys_read(counter->fd, &reading);
    if (error)
        return error;
    if (time_lost(&reading) != counter->lost)
        return -EBUSY;
    return (int64_t)(user_reads ? counter->total : reading.value - counter->start);
}

int aml_read(struct aml_counters *counters, int64_t *counts) {
    int error = counters->size ? 0 : -EBADF;
    for (int i = 0; i < counters->size; i++) {
        counts[i] = count_of(&counters->each[i], counters->user_reads);
        if (counts[i] < 0 && !error)
            error = (int)counts[i];
    }
    return error;
}

void aml_reset(struct aml_counters *counters) {
    EACH_OPEN(counter, counters) {
        struct event_reading reading = {0};
        counter->error = aml_sys_read(counter->fd, &reading);
        counter->start = reading.value;
        counter->lost = time_lost(&reading);
        counter->total = 0;
    }
}

void aml_close(struct aml_counters *counters) {
    unmap_pages(counters);
    EACH_OPEN(counter, counters) {
        aml_sys_close(counter->fd);
    }
    *counters = (struct aml_counters){.leader = -1};
}

size_t aml_sizeof_counters(void) {
    return sizeof(struct aml_counters);
}
