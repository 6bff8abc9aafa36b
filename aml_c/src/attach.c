#include "attach.h"

#include <sys/mman.h>

static int connect_to_launcher(void) {
    const char *name = getenv(REGIONS_VARIABLE);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || strlen(name) >= sizeof address.sun_path || getuid() != geteuid())
        return -1;
    memcpy(address.sun_path + 1, name, strlen(name));
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (fd >= 0 && connect(fd, (struct sockaddr *)&address, size))
        if (errno != EINTR) {
            close(fd);
            return -1;
        }
    return fd;
}

/* Returns how many came. Fewer than were sent are still the first ones, in order. */
static int receive_descriptors(int from, int *fds) {
    char byte;
    union descriptors control = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){&byte, 1},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN((1 + AML_MAX_EVENTS) * sizeof(int)),
    };
    while (recvmsg(from, &message, MSG_CMSG_CLOEXEC) < 0 && errno == EINTR)
        continue;
    if (control.header.cmsg_type != SCM_RIGHTS)
        return 0;
    size_t size = control.header.cmsg_len - CMSG_LEN(0);
    memcpy(fds, control.space + CMSG_LEN(0), size);
    return (int)(size / sizeof(int));
}

static void attach(struct attachment *attachment) {
    int launcher = connect_to_launcher(), fds[1 + AML_MAX_EVENTS];
    if (launcher < 0)
        return;
    int count = receive_descriptors(launcher, fds);
    close(launcher);
    if (!count)
        return;
    struct region_table *table =
        mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, fds[0], 0);
    close(fds[0]);
    if (table == MAP_FAILED)
        return;
    if (table->head.version != TABLE_VERSION) {
        table->head.problem = OTHER_VERSION;
        return;
    }
    now_ns(); /* or the first region would count the dynamic linker looking up the clock */
    attachment->table = table;
    attachment->counter_count = count - 1;
    memcpy(attachment->counters, fds + 1, (size_t)(count - 1) * sizeof(int));
}

const struct attachment *aml_attachment(void) {
    enum { DONE = -1 };
    static atomic_int state; /* 0, then the id of the process that is attaching, then DONE */
    static struct attachment attachment;
    for (int seen; (seen = atomic_load_explicit(&state, memory_order_acquire)) != DONE;) {
        /* Another id was left by a fork, and no thread of this process will finish the job. */
        if (seen != getpid() && atomic_compare_exchange_strong(&state, &seen, getpid())) {
            int saved = errno;
            attach(&attachment);
            errno = saved;
            state = DONE;
        } else {
            sched_yield();
        }
    }
    return attachment.table ? &attachment : NULL;
}
