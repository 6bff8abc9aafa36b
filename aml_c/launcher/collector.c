#include "collector.h"

#include <sys/syscall.h>

static const char *const PROBLEMS[] = {
    [BAD_NAME] = "a region is left out for its name: use 1 to 63 bytes of plain text",
    [TOO_MANY_NAMES] = "regions are left out, as there are over 256 names: use fewer",
    [TOO_MANY_OPEN] = "regions are left out, as over 32 were open at once: nest fewer",
    [END_WITHOUT_BEGIN] = "a region ended that had not begun: pair the calls in each thread",
    [NEVER_ENDED] = "a region that never ended is left out: pair the calls in each thread",
    [SIDE_BY_SIDE] = "regions that ran side by side have no counts: put one around all the threads",
    [OTHER_VERSION] = "regions are left out, as the program has another version of AML: rebuild it",
    [NO_TABLE] = "regions are left out for want of shared memory: make /dev/shm writable",
};

void open_collector(struct collector *collector) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The kernel picks the name. Its length is fixed, so a program's stack lies the same way. */
    if (bind(fd, (struct sockaddr *)&address, sizeof address.sun_family) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &size)) {
        close(fd);
        fd = -1;
    }
    *collector = (struct collector){.listener = fd, .table = -1};
    snprintf(collector->variable, sizeof collector->variable, REGIONS_VARIABLE "=%.8s",
             address.sun_path + 1);
}

static int create_table(void) {
    int fd = -1;
#ifdef SYS_memfd_create
    enum { CLOSE_ON_EXEC = 1 };
    fd = (int)syscall(SYS_memfd_create, "aml-regions", CLOSE_ON_EXEC);
#endif
    if (fd < 0) { /* before Linux 3.17 */
        char path[] = "/dev/shm/aml-XXXXXX";
        fd = mkostemp(path, O_CLOEXEC);
        unlink(path);
    }
    struct table_head head = {.version = TABLE_VERSION};
    if (!ftruncate(fd, sizeof(struct region_table)) && write(fd, &head, sizeof head) == sizeof head)
        return fd;
    close(fd);
    return -1;
}

static void send_descriptors(int to, int table, const struct counting *counting) {
    int fds[1 + AML_MAX_EVENTS] = {table};
    size_t count = 1;
    for (int i = 0; i < counting->count; i++)
        if (counting->fds[i] >= 0)
            fds[count++] = counting->fds[i];
    union descriptors control = {0};
    control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(control.space + CMSG_LEN(0), fds, count * sizeof(int));
    struct msghdr message = {
        .msg_iov = &(struct iovec){&(char){0}, 1},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = control.header.cmsg_len,
    };
    sendmsg(to, &message, MSG_NOSIGNAL);
}

void answer_program(struct collector *collector, const struct counting *counting) {
    int program = accept4(collector->listener, NULL, NULL, SOCK_CLOEXEC);
    if (program < 0)
        return;
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (!getsockopt(program, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid()) {
        if (collector->table < 0)
            collector->table = create_table();
        if (collector->table < 0)
            collector->problem = NO_TABLE;
        else
            send_descriptors(program, collector->table, counting);
    }
    close(program);
}

/* Read, not mapped: the launcher's size is the floor of every later program's peak memory. */
static bool read_region(const struct collector *collector, unsigned place, struct region *region) {
    off_t offset = offsetof(struct region_table, regions) + place * sizeof *region;
    bool whole = pread(collector->table, region, sizeof *region, offset) == sizeof *region;
    region->name[REGION_NAME_SIZE - 1] = '\0';
    return whole && region->hash;
}

static int64_t plus(int64_t total, const struct sum *sum) {
    return (int64_t)((uint64_t)total + ((uint64_t)sum->high << 32 | sum->low));
}

static void add_region(struct collector *collector, const struct counting *counting,
                       const struct region *region, struct region_total *total) {
    total->calls = plus(total->calls, &region->calls);
    total->nanoseconds = plus(total->nanoseconds, &region->nanoseconds);
    for (int i = 0, sent = 0; i < counting->count; i++) {
        if (counting->fds[i] < 0) {
            total->counts[i] = counting->fds[i];
            continue;
        }
        int error = region->counts[sent].error;
        if (total->counts[i] >= 0)
            total->counts[i] = error ? error : plus(total->counts[i], &region->counts[sent].sum);
        if (error == -EUSERS && !collector->problem)
            collector->problem = SIDE_BY_SIDE;
        sent += error != -EMFILE; /* which goes for the remaining counters too */
    }
}

/* False if the region at `first` is a later entry of a name, or is not to be trusted. */
static bool add_up(struct collector *collector, const struct counting *counting, unsigned first,
                   unsigned used, struct region_total *total) {
    struct region region;
    if (!read_region(collector, first, &region))
        return false;
    *total = (struct region_total){0};
    strcpy(total->name, region.name);
    for (unsigned place = 0; place < used; place++) {
        if (!read_region(collector, place, &region) || strcmp(region.name, total->name))
            continue;
        if (region.unended && !collector->problem)
            collector->problem = NEVER_ENDED;
        if (region.unended || place < first)
            return false;
        add_region(collector, counting, &region, total);
    }
    return true;
}

bool next_region(struct collector *collector, const struct counting *counting, unsigned *cursor,
                 struct region_total *total) {
    struct table_head head;
    if (collector->table < 0 || pread(collector->table, &head, sizeof head, 0) != sizeof head)
        return false;
    if (head.problem && head.problem < (unsigned)LENGTH(PROBLEMS))
        collector->problem = head.problem;
    unsigned used = head.used < MAX_REGIONS ? head.used : MAX_REGIONS;
    while (*cursor < used)
        if (add_up(collector, counting, (*cursor)++, used, total))
            return true;
    return false;
}

const char *region_problem(const struct collector *collector) {
    return PROBLEMS[collector->problem];
}

void forget_regions(struct collector *collector) {
    if (collector->table >= 0)
        close(collector->table);
    collector->table = -1;
    collector->problem = NO_PROBLEM;
}
