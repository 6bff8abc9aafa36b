#include "event.h"

/* These would read 0 with the kernel excluded. */
static bool happens_in_kernel(const struct event *event) {
    if (event->type != TYPE_SOFTWARE)
        return event->type == TYPE_TRACEPOINT;
    return event->config == SOFTWARE_SWITCHES || event->config == SOFTWARE_MIGRATIONS ||
           event->config == SOFTWARE_CGROUP_SWITCHES;
}

static int open_as_given(const struct event *event, unsigned flags, int leader) {
    bool user_only = !(flags & AML_KERNEL) && !happens_in_kernel(event);
    struct event_attr attr = {
        .type = event->type,
        .size = sizeof attr,
        .config = event->config,
        .config1 = event->config1,
        .config2 = event->config2,
        /* No group read: older kernels refuse it together with inherit. */
        .read_format = READ_TIME_ENABLED | READ_TIME_RUNNING,
        .disabled = leader < 0,
        .inherit = !!(flags & AML_INHERIT),
        .enable_on_exec = !!(flags & FROM_EXEC),
        .exclude_kernel = user_only,
        .exclude_hv = user_only,
    };
    return aml_sys_open(&attr, leader);
}

int aml_open_event(const struct event *event, const struct pmu *pmu, unsigned flags, int leader) {
    if (!aml_needs_pmu(event))
        return open_as_given(event, flags, leader);
    struct event asked = *event;
    if (flags & AML_USER_READS)
        asked.config1 |= USER_READS_CONFIG1;
    struct event aimed = asked;
    int error = aml_aim_event(pmu, &aimed);
    if (error)
        return error;
    int fd = open_as_given(&aimed, flags, leader);
    /* Before Linux 6.6, Arm cannot aim a generic event. On the wrong PMU it is merely missing. */
    if (fd == -ENOENT && aimed.config != asked.config)
        fd = open_as_given(&asked, flags, leader);
    return fd;
}
