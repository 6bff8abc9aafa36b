#include "check.h"

#include <ftw.h>
#include <sys/stat.h>

static int passed;

void check(bool holds, const char *condition, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    exit(1);
}

void write_file(const char *path, const char *text) {
    char folder[256];
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "w");
    CHECK(file && fprintf(file, "%s\n", text) > 0 && !fclose(file));
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place) {
    (void)file, (void)type, (void)place;
    return remove(path);
}

void run_test(void (*test)(void), const char *name) {
    char folder[] = "test-XXXXXX";
    CHECK(mkdtemp(folder) && !chdir(folder));
    fake = (struct fake_machine){.counters = 4, .paranoid = 2};
    test();
    CHECK(!fake_open_events && !fake_mapped_pages);
    CHECK(!chdir("..") && !nftw(folder, remove_entry, 8, FTW_DEPTH));
    printf("ok %s\n", name);
    passed++;
}

int main(void) {
    printf("%d passed\n", passed);
    return !passed;
}
