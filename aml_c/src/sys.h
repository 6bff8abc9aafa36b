/* All that touches the PMU. Failures are negative errnos. Tests link a fake PMU in its place. */
#pragma once

#include "perf_abi.h"

#include <sys/syscall.h>

INTERNAL extern const char aml_sys_pmu_folder[], aml_sys_paranoid_file[];

INTERNAL int aml_sys_open(const struct event_attr *attr, int leader);
INTERNAL int aml_sys_read(int fd, struct event_reading *reading);
INTERNAL struct event_page *aml_sys_map(int fd); /* NULL on failure */
INTERNAL void aml_sys_unmap(struct event_page *page);
INTERNAL void aml_sys_close(int fd);

#ifdef AML_FAKE_PMU

enum { HAS_USER_READS = 1, USER_READS_CONFIG1 = 2 };
int aml_sys_control(int fd, unsigned request);
uint64_t aml_sys_read_register(uint32_t number);

#else

/* In line and without libc, as each instruction here is counted with the user's. */
static inline int aml_sys_control(int fd, unsigned request) {
#if defined(__aarch64__)
    register long x0 __asm__("x0") = fd, x1 __asm__("x1") = request, x2 __asm__("x2") = 0;
    register long x8 __asm__("x8") = SYS_ioctl;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
    return (int)x0;
#elif defined(__x86_64__)
    long result = SYS_ioctl;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(fd), "S"(request), "d"(0L)
                     : "rcx", "r11", "memory");
    return (int)result;
#else
    return ioctl(fd, request, 0) ? -errno : 0;
#endif
}

#if defined(__aarch64__)

enum { HAS_USER_READS = 1, USER_READS_CONFIG1 = 2 }; /* Arm grants them to events that ask */

/* A register's number is part of the instruction, so each has a case. The last counts cycles. */
static inline uint64_t aml_sys_read_register(uint32_t number) {
    uint64_t value = 0;
    /* clang-format off */
#define CASE(n, name) case n: __asm__ volatile("mrs %0, " name : "=r"(value) : : "memory"); break;
#define EVENT(n) CASE(n, "pmevcntr" #n "_el0")
    switch (number) {
        EVENT(0) EVENT(1) EVENT(2) EVENT(3) EVENT(4) EVENT(5) EVENT(6) EVENT(7)
        EVENT(8) EVENT(9) EVENT(10) EVENT(11) EVENT(12) EVENT(13) EVENT(14) EVENT(15)
        EVENT(16) EVENT(17) EVENT(18) EVENT(19) EVENT(20) EVENT(21) EVENT(22) EVENT(23)
        EVENT(24) EVENT(25) EVENT(26) EVENT(27) EVENT(28) EVENT(29) EVENT(30)
        CASE(31, "pmccntr_el0")
        CASE(32, "s3_3_c9_c4_0") /* the instruction counter of Armv9.4 */
    }
#undef EVENT
#undef CASE
    /* clang-format on */
    return value;
}

#elif defined(__x86_64__) || defined(__i386__)

enum { HAS_USER_READS = 1, USER_READS_CONFIG1 = 0 };

static inline uint64_t aml_sys_read_register(uint32_t number) {
    uint32_t low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number) : "memory");
    return (uint64_t)high << 32 | low;
}

#else

enum { HAS_USER_READS = 0, USER_READS_CONFIG1 = 0 };
#define aml_sys_read_register(number) UINT64_C(0)

#endif
#endif
