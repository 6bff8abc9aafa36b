#include "start.h"

#include "tree.h"

#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

enum step { PIN, ENTER, FIND, EXECUTE };

/* What the child leaves for the launcher. */
struct note {
    enum step step;
    int error;
    bool changes_user;
    int64_t nanoseconds;
    struct rusage spent;
};

int fail_to_start(struct result *result, int error, const char *action, const char *object) {
    struct tail *tail = &result->stderr_tail;
    snprintf(tail->text, TAIL_SIZE, "cannot %s %.1024s: %s", action, object, strerror(error));
    tail->length = strlen(tail->text);
    return result->start_errno = error;
}

static int check_program(const char *path, struct stat *file) {
    if (stat(path, file))
        return errno;
    return S_ISREG(file->st_mode) && !access(path, X_OK) ? 0 : EACCES;
}

/* As execvp looks, but before the clock starts, and in the program's own PATH. */
static int find_program(const struct request *request, char *path, struct stat *file) {
    const char *name = request->argv[0], *folders = get_variable(request, "PATH=");
    size_t name_size = strlen(name) + 1;
    if (name_size > PATH_MAX)
        return ENAMETOOLONG;
    if (!*name || strchr(name, '/'))
        return check_program(strcpy(path, name), file);
    int error = ENOENT;
    if (!folders)
        folders = "/usr/local/bin:/usr/bin:/bin";
    do {
        size_t length = strcspn(folders, ":");
        if (length + 1 + name_size <= PATH_MAX) {
            memcpy(path, folders, length);
            path[length] = '/';
            memcpy(path + length + (length > 0), name, name_size);
            file->st_mode = 0;
            if (!check_program(path, file))
                return 0;
            if (S_ISREG(file->st_mode))
                error = EACCES;
        }
        folders += length;
    } while (*folders++);
    return error;
}

/* The kernel drops without a word the CPUs that it cannot give. */
static int pin(const cpu_set_t *cpus) {
    cpu_set_t given = {0};
    if (sched_setaffinity(0, sizeof *cpus, cpus) || sched_getaffinity(0, sizeof given, &given))
        return errno;
    return CPU_EQUAL(cpus, &given) ? 0 : EINVAL;
}

/* Runs in the launcher's memory, so it allocates nothing. Returns only with an errno. */
__attribute__((noinline)) static int
become_program(const struct request *request, const struct stream *streams, struct note *note) {
    static char path[PATH_MAX];
    static struct stat file;
    static const sigset_t no_signals;
    int error;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = 0; fd < 3; fd++)
        dup2(streams[fd].program_end, fd);
    note->step = ENTER;
    if (request->cwd && chdir(request->cwd))
        return errno;
    note->step = FIND;
    if ((error = find_program(request, path, &file)))
        return error;
    note->changes_user = (file.st_mode & S_ISUID && file.st_uid != getuid()) ||
                         (file.st_mode & S_ISGID && file.st_gid != getgid());
    note->step = PIN;
    if (CPU_COUNT(&request->cpus) && (error = pin(&request->cpus)))
        return error;
    note->step = EXECUTE;
    sigprocmask(SIG_SETMASK, &no_signals, NULL);
    getrusage(RUSAGE_SELF, &note->spent);
    note->nanoseconds = now_ns();
    execve(path, request->argv, request->env);
    return errno;
}

static int explain_failure(const struct request *request, const struct note *note,
                           struct result *result) {
    if (note->step == PIN)
        return fail_to_start(result, note->error, "use", "all of those CPUs");
    if (note->step == ENTER)
        return fail_to_start(result, note->error, "enter", request->cwd);
    bool lacks_loader = note->step == EXECUTE && note->error == ENOENT;
    const char *action = lacks_loader ? "find the loader or interpreter of" : "run";
    return fail_to_start(result, note->error, action, request->argv[0]);
}

__attribute__((noinline)) static pid_t spawn(const struct request *request,
                                             const struct stream *streams, struct note *note) {
    pid_t pid = vfork(); /* a fork's copy would be torn down by exec, on the program's time */
    if (!pid) {
        note->error = become_program(request, streams, note);
        _exit(127);
    }
    return pid;
}

int start_program(const struct request *request, const struct stream streams[3],
                  struct start *start, struct result *result) {
    static struct note *note = MAP_FAILED; /* shared, as emulators turn vfork into fork */
    if (note == MAP_FAILED)
        note = mmap(NULL, sizeof *note, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (note == MAP_FAILED)
        return fail_to_start(result, errno, "start", request->argv[0]);
    *note = (struct note){.nanoseconds = now_ns()};
    pid_t pid = spawn(request, streams, note);
    if (pid < 0)
        return fail_to_start(result, errno, "start", request->argv[0]);
    *start = (struct start){pid, note->nanoseconds, note->changes_user};
    add_usage(&result->usage, &note->spent, -1);
    return note->error ? explain_failure(request, note, result) : 0;
}
