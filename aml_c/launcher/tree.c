#include "tree.h"

#include "text.h"

#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>

static int64_t nanoseconds_of(struct timeval time) {
    return time.tv_sec * BILLION + (int64_t)time.tv_usec * 1000;
}

void add_usage(struct usage *total, const struct rusage *usage, int sign) {
    total->user_ns += sign * nanoseconds_of(usage->ru_utime);
    total->system_ns += sign * nanoseconds_of(usage->ru_stime);
    total->voluntary_switches += sign * usage->ru_nvcsw;
    total->involuntary_switches += sign * usage->ru_nivcsw;
    if (sign * (int64_t)usage->ru_maxrss * 1024 > total->max_rss_bytes)
        total->max_rss_bytes = (int64_t)usage->ru_maxrss * 1024;
}

static void reap(pid_t pid, pid_t program, struct result *result) {
    int status;
    struct rusage usage;
    if (wait4(pid, &status, 0, &usage) != pid)
        return;
    add_usage(&result->usage, &usage, 1);
    if (pid == program) {
        result->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
        result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : -1;
    }
}

/* A child that has ended, left unreaped; 0 if all still run; -1 if there are none. */
static pid_t peek(void) {
    siginfo_t child = {0};
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) ? -1 : child.si_pid;
}

int64_t reap_ended(pid_t program, struct result *result) {
    for (pid_t pid; (pid = peek()) > 0;) {
        int64_t now = now_ns(); /* before the reaping, which is not the program's time */
        if (pid == program)
            kill(-program, SIGKILL); /* while the number of its group is still taken */
        reap(pid, program, result);
        if (pid == program)
            return now;
    }
    return 0;
}

static bool is_our_child(const char *pid) {
    char text[256];
    if (!aml_read_text(text, sizeof text, "/proc/%s/stat", pid))
        return false;
    const char *name_end = strrchr(text, ')'); /* then come the state and the parent */
    return name_end && strlen(name_end) > 4 && atoi(name_end + 4) == getpid();
}

/* Whether any could be killed. Their children then become ours, for the next round. */
static bool kill_children(void) {
    bool killed = false;
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = atoi(entry->d_name);
        if (pid <= 0 || !is_our_child(entry->d_name))
            continue;
        pid_t group = getpgid(pid);
        /* A whole group dies at once, however fast it forks. Our own session has others' groups. */
        if (group == pid || (group > 0 && getsid(pid) != getsid(0)))
            kill(-group, SIGKILL);
        killed |= !kill(pid, SIGKILL);
    }
    closedir(processes);
    return killed;
}

void end_tree(pid_t program, struct result *result) {
    if (program) {
        kill(-program, SIGKILL);
        if (!kill(program, SIGKILL))
            reap(program, program, result);
    }
    /* A process that has become another user's is beyond us, and waiting for it would hang. */
    for (int idle_rounds = 0; idle_rounds < 3;) {
        reap_ended(0, result);
        if (peek() < 0)
            return;
        if (kill_children()) {
            idle_rounds = 0;
            nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
        } else {
            idle_rounds++;
        }
    }
}
