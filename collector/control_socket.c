#include "collector/control_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 8 };

int control_folder(struct path *folder, struct error *error)
{
    const char *home = getenv("HOME");
    if (home && *home == '/')
        return path_format(folder, error, "%s", home);
    char buffer[4096];
    struct passwd entry, *user = NULL;
    getpwuid_r(geteuid(), &entry, buffer, sizeof buffer, &user);
    if (user)
        return path_format(folder, error, "%s", user->pw_dir);
    errno = ENOENT;
    return error_set(error, "HOME is not set");
}

static bool is_same_user(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static void close_keeping_errno(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}

static int listen_at(int fd, const struct sockaddr_un *address)
{
    /* The file takes the socket's mode, so it is never open to others. */
    fchmod(fd, S_IRUSR | S_IWUSR);
    if (bind(fd, address, sizeof *address))
        return -1;
    return listen(fd, BACKLOG);
}

static int connect_to(int fd, const struct sockaddr_un *address)
{
    return connect(fd, address, sizeof *address);
}

static int open_socket(uint64_t pid, int (*attach)(int fd, const struct sockaddr_un *address), struct path *path,
                       struct error *error)
{
    struct path folder;
    errno = ENAMETOOLONG;
    if (control_folder(&folder, error) ||
        path_format(path, error, "%s/" CONTROL_SOCKET_PREFIX "%" PRIu64, folder.text, pid))
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int folder_fd = -1, room = sizeof address.sun_path;
    /* An address holds 107 bytes of path, so a long folder is reached through a descriptor of this thread. */
    if (snprintf(address.sun_path, room, "%s", path->text) >= room) {
        folder_fd = open(folder.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
        snprintf(address.sun_path, room, "/proc/thread-self/fd/%d/" CONTROL_SOCKET_PREFIX "%" PRIu64, folder_fd, pid);
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool failed = fd < 0 || attach(fd, &address);
    close_keeping_errno(folder_fd);
    if (failed) {
        close_keeping_errno(fd);
        return error_errno(error, "%s", path->text);
    }
    return fd;
}

int control_connect(uint64_t pid, struct error *error)
{
    struct path path;
    int fd = open_socket(pid, connect_to, &path, error);
    if (fd < 0 || is_same_user(fd))
        return fd;
    close(fd);
    errno = EPERM;
    return error_set(error, "%s belongs to another user", path.text);
}

int control_bind(uint64_t pid, struct path *path, struct error *error)
{
    int fd = open_socket(pid, listen_at, path, error);
    if (fd >= 0 || errno != EADDRINUSE)
        return fd;
    /* A process that was killed leaves its socket's name behind, and ours may have the same id. */
    struct error ignored;
    struct stat status;
    int live = control_connect(pid, &ignored);
    bool left_behind = live < 0 && errno == ECONNREFUSED && lstat(path->text, &status) == 0 && S_ISSOCK(status.st_mode);
    close_keeping_errno(live);
    if (left_behind)
        unlink(path->text);
    return open_socket(pid, listen_at, path, error);
}

int control_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || is_same_user(fd))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

bool control_send(int socket, const void *bytes, size_t length)
{
    return send(socket, bytes, length, MSG_NOSIGNAL) == (ssize_t)length;
}

bool control_receive(int socket, void *bytes, size_t length)
{
    return recv(socket, bytes, length, MSG_WAITALL) == (ssize_t)length;
}
