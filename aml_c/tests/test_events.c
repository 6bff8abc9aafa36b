#include "check.h"
#include "event.h"
#include "text.h"

#include <linux/perf_event.h>

static bool means(const char *name, uint32_t type, uint64_t config) {
    struct event events[AML_MAX_EVENTS];
    int count = 0;
    return !aml_parse_events(name, events, &count) && events->type == type &&
           events->config == config;
}

/* The count of 1000 units of work on these CPUs, or why there is none. */
static int64_t count_on(const char *cpu_list, uint32_t type, uint64_t config) {
    cpu_set_t cpus;
    CHECK(aml_parse_cpus(cpu_list, &cpus));
    struct pmu pmu = aml_find_pmu(&cpus);
    int fd = aml_open_event(&(struct event){.type = type, .config = config}, &pmu,
                            AML_INHERIT | FROM_EXEC, -1);
    if (fd < 0)
        return fd;
    struct event_reading reading;
    CHECK(!aml_sys_read(fd, &reading));
    aml_sys_close(fd);
    return time_lost(&reading) ? -EBUSY : (int64_t)reading.value;
}

TEST(the_structs_are_the_kernels) {
    struct event_attr ours = {.config1 = 7,
                              .config2 = 9,
                              .read_format = 3,
                              .inherit = 1,
                              .exclude_hv = 1,
                              .enable_on_exec = 1};
    struct perf_event_attr theirs = {.config1 = 7,
                                     .config2 = 9,
                                     .read_format = 3,
                                     .inherit = 1,
                                     .exclude_hv = 1,
                                     .enable_on_exec = 1};
    CHECK(sizeof ours == PERF_ATTR_SIZE_VER1 && !memcmp(&ours, &theirs, sizeof ours));
    static struct event_page page = {
        .lock = 1, .index = 2, .offset = 3, .cap_user_rdpmc = 1, .pmc_width = 4};
    static struct perf_event_mmap_page real = {
        .lock = 1, .index = 2, .offset = 3, .cap_user_rdpmc = 1, .pmc_width = 4};
    CHECK(!memcmp(&page, &real, sizeof page));
    CHECK(EVENT_ENABLE == PERF_EVENT_IOC_ENABLE && EVENT_DISABLE == PERF_EVENT_IOC_DISABLE);
}

TEST(names_are_those_of_perf) {
    CHECK(means("cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES));
    CHECK(means("Branch-Misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES));
    CHECK(means("ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES));
    CHECK(means("major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ));
    CHECK(means(" cs ", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES));
    CHECK(means("LLC-store-misses", PERF_TYPE_HW_CACHE, 0x10102));
    CHECK(means("branch-loads", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_BPU));
    CHECK(means("r1b", PERF_TYPE_RAW, 0x1b) && means("0x1B", PERF_TYPE_RAW, 0x1b));
    CHECK(means("9:010", 9, 10) && means("9:0x10:1:2", 9, 16));
}

TEST(wrong_names_and_cpu_lists_are_refused) {
    const char *names[] = {"",
                           "cycles,",
                           "cycle",
                           "cycles:u",
                           "LLC-",
                           "r",
                           "rx",
                           "0x",
                           "8",
                           "4:",
                           "4:-1",
                           "4:1:2:3:4",
                           "4294967296:0",
                           "r11112222333344445"};
    struct event events[AML_MAX_EVENTS];
    for (int i = 0; i < LENGTH(names); i++)
        CHECK(aml_parse_events(names[i], events, &(int){0}) == -EBADMSG);
    CHECK(aml_parse_events("cs,cs", events, &(int){AML_MAX_EVENTS - 1}) == -E2BIG);
    const char *lists[] = {"", "1,", "2-1", "-1", "1-", "a", "1 2", "99999"};
    cpu_set_t cpus;
    for (int i = 0; i < LENGTH(lists); i++)
        CHECK(!aml_parse_cpus(lists[i], &cpus));
    CHECK(aml_parse_cpus("0-3,6", &cpus) && CPU_COUNT(&cpus) == 5 && CPU_ISSET(6, &cpus));
}

TEST(an_arm_event_that_sysfs_lacks_is_missing) {
    write_file("pmus/armv8_pmuv3/cpus", "0-3");
    write_file("pmus/armv8_pmuv3/type", "8");
    CHECK(count_on("0", TYPE_RAW, 0x04) == 1000); /* an old kernel lists nothing */
    write_file("pmus/armv8_pmuv3/events/inst_retired", "event=0x0008");
    CHECK(count_on("0", TYPE_RAW, 0x04) == -EOPNOTSUPP && count_on("0", TYPE_RAW, 0x08) == 1000);
    CHECK(count_on("0", TYPE_RAW, 0xc0) == 1000); /* a core's own events are never listed */
}

TEST(an_a53_driven_as_an_a7_keeps_its_events) {
    write_file("pmus/armv7_cortex_a7/cpus", "0-3");
    write_file("pmus/armv7_cortex_a7/type", "8");
    write_file("pmus/armv7_cortex_a7/events/inst_retired", "event=0x08");
    CHECK(count_on("0", TYPE_RAW, 0x1e) == 1000);
}

TEST(events_open_on_the_pmu_of_the_pinned_cores) {
    write_file("pmus/armv8_cortex_a53/cpus", "0-3");
    write_file("pmus/armv8_cortex_a53/type", "8");
    write_file("pmus/armv8_cortex_a72/cpus", "4-5");
    write_file("pmus/armv8_cortex_a72/type", "9");
    fake.core_pmu = 9;
    CHECK(count_on("4-5", TYPE_RAW, 0x08) == 1000 && count_on("5", TYPE_HARDWARE, 0) == 1000);
    CHECK(count_on("3-4", TYPE_RAW, 0x08) == -EXDEV && count_on("3-4", TYPE_SOFTWARE, 1) == 1000);
    fake.old_kernel = 1;
    CHECK(count_on("4", TYPE_HARDWARE, 0) == -EBUSY && count_on("4", TYPE_RAW, 0x11) == 1000);
    fake.core_pmu = 8;
    CHECK(count_on("0", TYPE_HARDWARE, 0) == 1000);
}
