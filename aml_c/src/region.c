/* Named regions. Each adds to the shared table as it ends, so nothing is left to do at exit. */
#include "attach.h"
#include "event.h"

struct moment {
    int64_t nanoseconds;
    int64_t counts[AML_MAX_EVENTS];
};

struct visit {
    struct region *region; /* NULL if this place is free */
    unsigned depth;        /* a region inside itself adds calls, but is measured once */
    bool crowded;
    struct moment start;
};

struct thread {
    pid_t process; /* a forked child is not inside its parent's regions */
    int open;
    struct visit visits[MAX_OPEN_REGIONS];
};

static _Thread_local struct thread this_thread;

static void add(struct sum *sum, uint64_t amount) {
    uint32_t low = (uint32_t)amount, before = atomic_fetch_add(&sum->low, low);
    uint32_t high = (uint32_t)(amount >> 32) + (before + low < before);
    if (high)
        sum->high += high;
}

static int refuse(struct region_table *table, enum region_problem problem) {
    table->head.problem = problem;
    return problem == TOO_MANY_NAMES || problem == TOO_MANY_OPEN ? -ENOSPC : -EINVAL;
}

/* 0 for a name that is empty, too long, or holds a control character. */
static uint32_t hash_of(const char *name) {
    uint32_t hash = 0;
    for (int i = 0; name && i < REGION_NAME_SIZE; i++) {
        if ((unsigned char)name[i] < ' ')
            return i && !name[i] ? hash << 1 | 1 : 0;
        hash = hash * 31 + (unsigned char)name[i];
    }
    return 0;
}

static struct region *find_or_add(struct region_table *table, const char *name, uint32_t hash) {
    for (unsigned next = 0; next < MAX_REGIONS; next++) {
        unsigned used = table->head.used;
        struct region *region = &table->regions[next];
        if (next == used && atomic_compare_exchange_strong(&table->head.used, &used, next + 1)) {
            strcpy(region->name, name);
            region->hash = hash;
            return region;
        }
        if (region->hash == hash && !strcmp(region->name, name))
            return region;
    }
    return NULL;
}

static struct thread *current_thread(void) {
    struct thread *thread = &this_thread;
    pid_t process = getpid();
    if (thread->process != process) /* this also faults the pages in, outside any region */
        *thread = (struct thread){.process = process};
    return thread;
}

static struct visit *visit_to(struct thread *thread, const char *name) {
    for (int i = 0, seen = 0; name && seen < thread->open; i++) {
        struct region *region = thread->visits[i].region;
        if (region && !strcmp(region->name, name))
            return &thread->visits[i];
        seen += region != NULL;
    }
    return NULL;
}

static inline void read_counts(const struct attachment *attachment, int64_t *counts) {
    for (int i = 0; i < attachment->counter_count; i++) {
        struct event_reading reading;
        int error = aml_sys_read(attachment->counters[i], &reading);
        counts[i] = error ? error : time_lost(&reading) ? -EBUSY : (int64_t)reading.value;
    }
}

int aml_region_begin(const char *name) {
    const struct attachment *attachment = aml_attachment();
    if (!attachment)
        return 0;
    struct region_table *table = attachment->table;
    struct thread *thread = current_thread();
    struct visit *visit = visit_to(thread, name);
    if (visit) {
        visit->depth++;
        return 0;
    }
    uint32_t hash = hash_of(name);
    if (!hash)
        return refuse(table, BAD_NAME);
    struct region *region = find_or_add(table, name, hash);
    if (!region)
        return refuse(table, TOO_MANY_NAMES);
    region->unended++; /* a visit that is refused below stays so, which voids the region */
    if (thread->open == MAX_OPEN_REGIONS)
        return refuse(table, TOO_MANY_OPEN);
    for (visit = thread->visits; visit->region;)
        visit++;
    if (!thread->open++)
        table->head.threads_inside++;
    visit->region = region;
    visit->depth = 1;
    visit->crowded = table->head.threads_inside > 1;
    read_counts(attachment, visit->start.counts);
    visit->start.nanoseconds = now_ns(); /* innermost: the clock costs far less than the reads */
    return 0;
}

static void record(const struct attachment *attachment, const struct visit *visit,
                   const struct moment *end) {
    struct region *region = visit->region;
    struct table_head *head = &attachment->table->head;
    /* The counters cover every thread, so they cannot tell apart regions that run side by side. */
    bool crowded = visit->crowded || head->threads_inside > 1;
    add(&region->nanoseconds, (uint64_t)(end->nanoseconds - visit->start.nanoseconds));
    for (int i = 0; i < AML_MAX_EVENTS && i <= attachment->counter_count; i++) {
        if (i == attachment->counter_count) { /* any further counter failed to arrive */
            region->counts[i].error = -EMFILE;
        } else if (crowded) {
            region->counts[i].error = -EUSERS;
        } else if (visit->start.counts[i] < 0 || end->counts[i] < 0) {
            region->counts[i].error = -EBUSY;
        } else {
            add(&region->counts[i].sum, (uint64_t)(end->counts[i] - visit->start.counts[i]));
        }
    }
    region->unended--;
}

int aml_region_end(const char *name) {
    const struct attachment *attachment = aml_attachment();
    if (!attachment)
        return 0;
    struct moment end;
    end.nanoseconds = now_ns();
    read_counts(attachment, end.counts);
    struct region_table *table = attachment->table;
    struct thread *thread = current_thread();
    struct visit *visit = visit_to(thread, name);
    if (!visit) /* a begin that was refused has said why already */
        return table->head.problem ? -EINVAL : refuse(table, END_WITHOUT_BEGIN);
    add(&visit->region->calls, 1);
    if (--visit->depth)
        return 0;
    record(attachment, visit, &end);
    visit->region = NULL;
    if (!--thread->open)
        table->head.threads_inside--;
    return 0;
}
