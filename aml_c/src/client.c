/* The caller's end of `aml-run --serve`. A request is its size in 32 bits, then its words.
 * However the socket ends, by cancel, close or the caller's death, the launcher kills the run. */
#include "base.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

int aml_launcher_open(struct aml_launcher *launcher, const char *aml_run_path) {
    *launcher = (struct aml_launcher){.socket = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    char *argv[] = {(char *)aml_run_path, (char *)"--serve", NULL};
    pid_t pid;
    int error = posix_spawn(&pid, aml_run_path, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error)
        close(ends[0]);
    else
        *launcher = (struct aml_launcher){.socket = ends[0], .pid = pid};
    return -error;
}

int aml_launcher_send(struct aml_launcher *launcher, const char *words, size_t size) {
    uint32_t header = (uint32_t)size;
    if (header != size)
        return -E2BIG;
    struct iovec parts[] = {{&header, sizeof header}, {(char *)words, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = LENGTH(parts)};
    while (parts[0].iov_len + parts[1].iov_len) {
        ssize_t sent = sendmsg(launcher->socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return -errno;
        for (struct iovec *part = parts; sent > 0; part++) {
            size_t done = (size_t)sent < part->iov_len ? (size_t)sent : part->iov_len;
            *part = (struct iovec){(char *)part->iov_base + done, part->iov_len - done};
            sent -= (ssize_t)done;
        }
    }
    return 0;
}

int aml_launcher_receive(struct aml_launcher *launcher, char *buffer, size_t size) {
    ssize_t received = read(launcher->socket, buffer, size);
    return received > 0 ? (int)received : received ? -errno : -EPIPE;
}

void aml_launcher_cancel(struct aml_launcher *launcher) {
    shutdown(launcher->socket, SHUT_WR);
}

void aml_launcher_close(struct aml_launcher *launcher) {
    if (launcher->socket < 0)
        return;
    shutdown(launcher->socket, SHUT_RDWR); /* a fork may hold a copy */
    close(launcher->socket);
    while (waitpid(launcher->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    *launcher = (struct aml_launcher){.socket = -1};
}
