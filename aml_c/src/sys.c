#include "sys.h"

#include <sys/mman.h>

const char aml_sys_pmu_folder[] = "/sys/bus/event_source/devices";
const char aml_sys_paranoid_file[] = "/proc/sys/kernel/perf_event_paranoid";

int aml_sys_open(const struct event_attr *attr, int leader) {
    struct event_attr copy = *attr; /* the kernel may write to it */
    int fd = (int)syscall(SYS_perf_event_open, &copy, 0, -1, leader, (unsigned long)OPEN_CLOEXEC);
    if (fd < 0 && errno == EINVAL) { /* the flag came with Linux 3.14 */
        fd = (int)syscall(SYS_perf_event_open, &copy, 0, -1, leader, 0UL);
        if (fd >= 0)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    return fd < 0 ? -errno : fd;
}

int aml_sys_read(int fd, struct event_reading *reading) {
    ssize_t size = read(fd, reading, sizeof *reading);
    return size == sizeof *reading ? 0 : size < 0 ? -errno : -EBUSY;
}

struct event_page *aml_sys_map(int fd) {
    void *page = mmap(NULL, sizeof(struct event_page), PROT_READ, MAP_SHARED, fd, 0);
    return page == MAP_FAILED ? NULL : page;
}

void aml_sys_unmap(struct event_page *page) {
    munmap(page, sizeof *page);
}

void aml_sys_close(int fd) {
    close(fd);
}
