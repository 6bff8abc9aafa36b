/* Each TEST runs before main, in the order of the source, on a fresh machine. */
#pragma once

#include "fake_pmu.h"

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void run_##name(void) {                                    \
        run_test(name, #name);                                                                     \
    }                                                                                              \
    static void name(void)

void check(bool holds, const char *condition, const char *file, int line);
void run_test(void (*test)(void), const char *name);
/* In the test's own folder, where the fake PMU's sysfs lies. */
void write_file(const char *path, const char *text);
