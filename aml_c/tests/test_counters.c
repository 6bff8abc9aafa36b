#include "check.h"

static struct aml_counters counters;
static int64_t counts[AML_MAX_EVENTS];

static int measure(uint64_t work) {
    fake_work(7);
    aml_start(&counters);
    fake_work(work);
    aml_stop(&counters);
    fake_work(7);
    return aml_read(&counters, counts);
}

static int measure_once(const char *events, unsigned flags) {
    aml_open(&counters, events, flags);
    int error = measure(1000);
    aml_close(&counters);
    return error;
}

TEST(counts_add_up_until_a_reset) {
    for (fake.user_access = 0; fake.user_access < 2; fake.user_access++) {
        CHECK(!aml_open(&counters, "cycles, instructions", AML_USER_READS));
        CHECK(counters.size == 2 && counters.user_reads == fake.user_access);
        CHECK(!measure(1000) && !measure(20) && counts[0] == 1020 && counts[1] == 1020);
        aml_reset(&counters);
        CHECK(!measure(5) && counts[0] == 5);
        aml_close(&counters);
    }
}

TEST(without_a_pmu_software_events_still_count) {
    fake.counters = 0;
    CHECK(measure_once("cycles,page-faults", 0) == -ENOENT && counts[1] == 1000);
    CHECK(aml_open(&counters, "cycles", 0) == -ENOENT && strstr(aml_explain(-ENOENT), "no PMU"));
}

TEST(a_refusal_names_the_paranoid_level_and_its_fix) {
    fake.paranoid = 4;
    write_file("paranoid", "4");
    CHECK(measure_once("cycles", 0) == -EACCES);
    CHECK(strstr(aml_explain(-EACCES), "is 4: run `sudo sysctl kernel.perf_event_paranoid=2`"));
}

TEST(the_kernel_is_counted_only_on_request) {
    write_file("paranoid", "2");
    CHECK(!measure_once("cycles", 0) && measure_once("cycles", AML_KERNEL) == -EACCES);
    CHECK(strstr(aml_explain(-EACCES), "in the kernel") && strstr(aml_explain(-EACCES), "=1"));
}

TEST(events_of_the_scheduler_are_missing_rather_than_zero) {
    measure_once("context-switches,cpu-migrations", 0);
    CHECK(counts[0] == -EACCES && counts[1] == -EACCES);
    fake.paranoid = 1;
    CHECK(!measure_once("context-switches,cpu-migrations", 0));
}

TEST(a_group_that_never_runs_is_missing) {
    fake.watchdog = 1;
    CHECK(measure_once("r1,r2,r3,r4", 0) == -EBUSY && counts[3] == -EBUSY);
    CHECK(!measure_once("r1,r2,r3", 0));
}

TEST(an_event_too_many_spares_the_others) {
    CHECK(measure_once("r1,r2,r3,r4,r5", 0) == -EINVAL && counts[3] == 1000);
}

TEST(a_multiplexed_count_is_never_scaled) {
    for (fake.user_access = 0; fake.user_access < 2; fake.user_access++) {
        struct aml_counters rival;
        CHECK(!aml_open(&counters, "r1,r2,r3", AML_USER_READS) && !aml_open(&rival, "r4,r5", 0));
        aml_start(&rival);
        CHECK(measure(1000) == -EBUSY);
        aml_close(&rival);
        CHECK(measure(1000) == -EBUSY);
        aml_reset(&counters);
        CHECK(!measure(1000) && counts[2] == 1000);
        aml_close(&counters);
    }
}

TEST(user_reads_make_no_system_call) {
    fake.user_access = 1;
    CHECK(!aml_open(&counters, "cycles,r08", AML_USER_READS));
    int before = fake_system_calls;
    CHECK(!aml_start(&counters) && !aml_stop(&counters) && fake_system_calls == before);
    aml_close(&counters);
}

TEST(user_reads_give_way_to_inherit_and_to_software_events) {
    fake.user_access = 1;
    CHECK(!measure_once("cycles", AML_USER_READS | AML_INHERIT) && counts[0] == 1000);
    CHECK(!aml_open(&counters, "cycles,page-faults", AML_USER_READS) && !counters.user_reads);
    CHECK(!measure(1000) && counts[0] == 1000 && counts[1] == 1000);
    aml_close(&counters);
}

TEST(a_user_read_survives_a_context_switch_and_a_narrow_register) {
    fake.user_access = 1;
    CHECK(!aml_open(&counters, "cycles", AML_USER_READS));
    aml_start(&counters);
    for (int i = 0; i < 10; i++) {
        fake_reload();
        fake_work(BILLION);
    }
    fake_interruption = fake_reload;
    aml_stop(&counters);
    CHECK(!fake_interruption && !aml_read(&counters, counts) && counts[0] == 10 * BILLION);
    aml_close(&counters);
}

TEST(user_reads_fall_back_when_the_permission_goes) {
    fake.user_access = 1;
    CHECK(!aml_open(&counters, "cycles", AML_USER_READS));
    aml_start(&counters);
    fake_work(1000);
    fake.user_access = 0;
    fake_reload();
    aml_stop(&counters);
    CHECK(!aml_read(&counters, counts) && counts[0] == 1000);
    aml_close(&counters);
}

TEST(a_handle_that_failed_or_closed_is_harmless) {
    CHECK(measure_once("cycels", 0) == -EBADF && aml_open(&counters, NULL, 0) == -EBADMSG);
    CHECK(aml_open(&counters, "cycles", 1 << 16) == -EINVAL && aml_start(&counters) == -EBADF);
    aml_close(&counters);
    aml_close(&counters);
}

TEST(measurements_end_in_any_order_and_once) {
    uint64_t codes[] = {0x08};
    int first = instrument_start(codes, 1), second = instrument_start(codes, 1);
    CHECK(first >= 0 && second >= 0 && !instrument_stop(first) && !instrument_stop(second));
    CHECK(instrument_stop(first) == -EBADF &&
          instrument_stop(instrument_start(codes, 0)) == -EBADF);
}
