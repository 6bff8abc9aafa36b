#include "pmu.h"

#include "sys.h"
#include "text.h"

#include <dirent.h>

/* Since Linux 4.7, sysfs has a name for each of these codes that the core implements. */
enum { LISTED_ARM_CODES = 0x30 };

static uint64_t listed_arm_codes(const char *pmu) {
    char path[512], text[64];
    snprintf(path, sizeof path, "%s/%s/events", aml_sys_pmu_folder, pmu);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    uint64_t codes = 0, code;
    for (struct dirent *entry; (entry = readdir(folder));) {
        const char *number = text + strlen("event=");
        if (aml_read_text(text, sizeof text, "%s/%s", path, entry->d_name) &&
            !strncmp(text, "event=", strlen("event=")) && aml_take_number(&number, 16, &code) &&
            code < LISTED_ARM_CODES)
            codes |= UINT64_C(1) << code;
    }
    closedir(folder);
    return codes;
}

static bool owns(const char *cpu_list, const cpu_set_t *cpus) {
    cpu_set_t owned;
    if (!aml_parse_cpus(cpu_list, &owned))
        return false;
    CPU_AND(&owned, &owned, cpus);
    return CPU_EQUAL(&owned, cpus);
}

struct pmu aml_find_pmu(const cpu_set_t *cpus) {
    struct pmu pmu = {.type = -1};
    DIR *folder = opendir(aml_sys_pmu_folder);
    if (!folder)
        return pmu;
    int core_types = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        char text[512];
        if (!aml_read_text(text, sizeof text, "%s/%s/cpus", aml_sys_pmu_folder, name))
            continue; /* only a core's PMU has this file */
        core_types++;
        if (!owns(text, cpus) ||
            !aml_read_text(text, sizeof text, "%s/%s/type", aml_sys_pmu_folder, name))
            continue;
        pmu.type = atoi(text);
        /* An armv7 driver lists a fixed set, and may be driving a later core that has more. */
        if (!strncmp(name, "armv8", 5) || !strncmp(name, "armv9", 5))
            pmu.arm_codes = listed_arm_codes(name);
    }
    closedir(folder);
    pmu.several = core_types > 1;
    return pmu;
}

bool aml_needs_pmu(const struct event *event) {
    bool generic = event->type == TYPE_HARDWARE || event->type == TYPE_CACHE;
    return event->type == TYPE_RAW || (generic && !(event->config >> PMU_TYPE_SHIFT));
}

int aml_aim_event(const struct pmu *pmu, struct event *event) {
    bool raw = event->type == TYPE_RAW;
    if (pmu->several && pmu->type < 0)
        return -EXDEV;
    if (raw && pmu->arm_codes && event->config < LISTED_ARM_CODES &&
        !(pmu->arm_codes >> event->config & 1))
        return -EOPNOTSUPP; /* it would open, and read 0 */
    if (pmu->several && raw)
        event->type = (uint32_t)pmu->type;
    else if (pmu->several)
        event->config |= (uint64_t)pmu->type << PMU_TYPE_SHIFT;
    return 0;
}
