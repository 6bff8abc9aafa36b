#include "run.h"

#include "tree.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

enum { INPUT, OUTPUT, ERRORS, STREAMS };

void take_signal(struct launcher *launcher) {
    struct signalfd_siginfo signal;
    if (read(launcher->signals, &signal, sizeof signal) > 0 && signal.ssi_signo != SIGCHLD)
        launcher->stop_signal = (int)signal.ssi_signo;
}

static int open_streams(const struct request *request, struct stream *streams,
                        struct result *result) {
    const char *input = request->stdin_path ? request->stdin_path : "/dev/null";
    const char *output = request->stdout_path;
    int error = open_file_stream(&streams[INPUT], input, O_RDONLY);
    if (error)
        return fail_to_start(result, error, "read", input);
    error = output ? open_file_stream(&streams[OUTPUT], output, O_WRONLY | O_CREAT | O_TRUNC)
                   : open_pipe_stream(&streams[OUTPUT], NULL);
    if (error)
        return fail_to_start(result, error, "write", output ? output : "to a pipe");
    error = open_pipe_stream(&streams[ERRORS], &result->stderr_tail);
    return error ? fail_to_start(result, error, "write", "to a pipe") : 0;
}

/* Returns when the program ended, or 0 if it has to be killed. */
static int64_t watch(struct launcher *launcher, pid_t program, int64_t deadline,
                     struct stream *streams, struct result *result) {
    enum { SIGNALS = INPUT, CALLER = STREAMS, REGIONS, WATCHED };
    struct pollfd watched[WATCHED] = {
        [SIGNALS] = {.fd = launcher->signals, .events = POLLIN},
        [CALLER] = {.fd = launcher->caller, .events = POLLRDHUP},
        [REGIONS] = {.fd = launcher->collector.listener, .events = POLLIN},
    };
    for (;;) {
        int64_t now = now_ns(), wake = deadline;
        for (int i = OUTPUT; i <= ERRORS; i++) {
            bool resting = streams[i].rest_until > now;
            watched[i] = (struct pollfd){.fd = resting ? -1 : streams[i].our_end, .events = POLLIN};
            if (resting && streams[i].rest_until < wake)
                wake = streams[i].rest_until;
        }
        int64_t wait = wake > now ? wake - now : 0;
        struct timespec limit = {.tv_sec = (time_t)(wait / BILLION), .tv_nsec = wait % BILLION};
        if (ppoll(watched, WATCHED, wake == INT64_MAX ? NULL : &limit, NULL) < 0)
            continue;
        if (watched[SIGNALS].revents)
            take_signal(launcher);
        int64_t end = reap_ended(program, result);
        if (end)
            return end;
        result->timed_out = now_ns() >= deadline;
        if (result->timed_out || launcher->stop_signal || watched[CALLER].revents)
            return 0;
        for (int i = OUTPUT; i <= ERRORS; i++)
            if (watched[i].revents)
                drain(&streams[i]);
        if (watched[REGIONS].revents)
            answer_program(&launcher->collector, &launcher->counting);
    }
}

void run(struct launcher *launcher, struct request *request, struct result *result) {
    struct stream streams[STREAMS] = {CLOSED_STREAM, CLOSED_STREAM, CLOSED_STREAM};
    struct start start = {0};
    *result = (struct result){.exit_code = -1, .signal = -1};
    forget_regions(&launcher->collector);
    set_variable(request, launcher->collector.variable);
    keep_off(&launcher->scheduling, &request->cpus);
    open_counters(&launcher->counting, request,
                  CPU_COUNT(&request->cpus) ? &request->cpus : &launcher->scheduling.allowed);
    if (open_streams(request, streams, result) || start_program(request, streams, &start, result)) {
        end_tree(start.pid, result);
        result->exit_code = result->signal = -1;
        result->usage = (struct usage){0};
    } else {
        int64_t deadline =
            request->timeout_ns ? start.nanoseconds + request->timeout_ns : INT64_MAX;
        int64_t end = watch(launcher, start.pid, deadline, streams, result);
        result->nanoseconds = (end ? end : now_ns()) - start.nanoseconds;
        end_tree(end ? 0 : start.pid, result);
        if (result->exit_code < 0 && result->signal < 0) /* it could be neither killed nor reaped */
            result->usage = (struct usage){0};
    }
    read_counters(&launcher->counting, request, &start, result);
    close_stream(&streams[INPUT]);
    result->stdout_bytes = close_stream(&streams[OUTPUT]);
    close_stream(&streams[ERRORS]);
}
