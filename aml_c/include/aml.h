/* AML, the Application Measuring Library: exact event counts on Linux.
 *
 * A function that can fail returns a negative errno, which aml_explain() puts into words.
 * A count is never scaled, and a missing one is a negative errno too, never 0. */
#ifndef AML_H
#define AML_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AML_VERSION "0.1.0"
#define AML_MAX_EVENTS 64

/* Bound at load time, so that no region counts the dynamic linker looking up its end. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define AML_EAGER __attribute__((noplt))
#endif
#endif
#ifndef AML_EAGER
#define AML_EAGER
#endif

/* ---- One measurement, after Saeed et al. ---- */

/* Counts the processor's raw events in this thread and those it starts. Returns a descriptor. */
int instrument_start(const uint64_t *event_list, int event_count);
/* Stops, prints the counts on standard error and closes the descriptor. */
AML_EAGER int instrument_stop(int fd);

/* ---- Counters that are opened once, for hot loops ---- */

enum {
    AML_KERNEL = 1,     /* count in the kernel too */
    AML_INHERIT = 2,    /* count threads and processes started after aml_open() too */
    AML_USER_READS = 4, /* start and stop with no system call, where the kernel allows */
};

/* Yours to allocate, and for the thread that opens it. Read the first two fields only. */
struct aml_counters {
    int size;       /* the number of events */
    int user_reads; /* whether AML_USER_READS was granted */
    int leader;
    struct aml_counter {
        int fd, error;
        void *page;
        uint64_t start, total, lost;
    } each[AML_MAX_EVENTS];
};

/* `events` is a list such as "cycles,instructions,r08". Succeeds if any of them can count. */
int aml_open(struct aml_counters *counters, const char *events, unsigned flags);
/* Counts add up over each pair of calls. */
AML_EAGER int aml_start(struct aml_counters *counters);
AML_EAGER int aml_stop(struct aml_counters *counters);
/* Fills in a count for each event. Returns 0, or the first that is missing. Stop first. */
int aml_read(struct aml_counters *counters, int64_t *counts);
void aml_reset(struct aml_counters *counters);
void aml_close(struct aml_counters *counters);
/* For bindings, which do not see the struct. */
size_t aml_sizeof_counters(void);

/* ---- Named regions, which perfcast and aml-run collect. Without them these do nothing. ---- */

AML_EAGER int aml_region_begin(const char *name);
AML_EAGER int aml_region_end(const char *name);

/* ---- Whole programs, through a resident aml-run ---- */

struct aml_launcher {
    int socket, pid;
};

int aml_launcher_open(struct aml_launcher *launcher, const char *aml_run_path);
/* Starts a run. `words` are arguments of aml-run, each ending in a zero byte. */
int aml_launcher_send(struct aml_launcher *launcher, const char *words, size_t size);
/* Waits for more of the result, which is a line of JSON. Returns the number of bytes. */
int aml_launcher_receive(struct aml_launcher *launcher, char *buffer, size_t size);
/* From any thread: kills the run. The launcher sends its result and takes no further one. */
void aml_launcher_cancel(struct aml_launcher *launcher);
/* Returns once every process of the run is gone. */
void aml_launcher_close(struct aml_launcher *launcher);

/* Why an event has no count, and the fix. Valid until this thread asks again. */
const char *aml_explain(int error);

#ifdef __cplusplus
}
#endif

#endif
