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
    char buffer[4096];
    struct passwd entry, *user = NULL;
    if (!home || *home != '/') {
        getpwuid_r(geteuid(), &entry, buffer, sizeof buffer, &user);
        home = user ? user->pw_dir : NULL;
    }
    errno = ENOENT;
    return home ? path_format(folder, error, "%s", home) : error_set(error, "HOME is not set");
}

static bool is_same_user(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.uid == geteuid();
}

static int close_keeping_errno(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

/* An address holds 107 bytes of path, so a long folder is reached through a descriptor. */
static int open_socket(uint64_t pid, bool listening, struct path *path, struct error *error)
{
    struct path folder;
    if (control_folder(&folder, error) ||
        path_format(path, error, "%s/" CONTROL_SOCKET_PREFIX "%" PRIu64, folder.text, pid))
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int folder_fd = -1, room = sizeof address.sun_path;
    if (snprintf(address.sun_path, room, "%s", path->text) >= room) {
        folder_fd = open(folder.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
        snprintf(address.sun_path, room, "/proc/self/fd/%d/" CONTROL_SOCKET_PREFIX "%" PRIu64, folder_fd, pid);
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* The file takes the socket's mode, so it is never open to others. */
    if (fd >= 0 && listening)
        fchmod(fd, S_IRUSR | S_IWUSR);
    if (fd < 0 ||
        (listening ? bind(fd, &address, sizeof address) || listen(fd, BACKLOG) : connect(fd, &address, sizeof address)))
        fd = close_keeping_errno(fd);
    close_keeping_errno(folder_fd);
    return fd < 0 ? error_errno(error, "%s", path->text) : fd;
}

int control_connect(uint64_t pid, struct error *error)
{
    struct path path;
    int fd = open_socket(pid, false, &path, error);
    if (fd < 0 || is_same_user(fd))
        return fd;
    close(fd);
    errno = EPERM;
    return error_set(error, "%s belongs to another user", path.text);
}

int control_bind(uint64_t pid, struct path *path, struct error *error)
{
    int fd = open_socket(pid, true, path, error);
    if (fd >= 0 || errno != EADDRINUSE)
        return fd;
    struct error ignored;
    struct stat status;
    int live = control_connect(pid, &ignored);
    bool left_behind = live < 0 && errno == ECONNREFUSED && lstat(path->text, &status) == 0 && S_ISSOCK(status.st_mode);
    close_keeping_errno(live);
    if (left_behind)
        unlink(path->text);
    return open_socket(pid, true, path, error);
}

int control_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || is_same_user(fd))
        return fd;
    errno = EPERM;
    return close_keeping_errno(fd);
}

bool control_send(int socket, const void *bytes, size_t length)
{
    return send(socket, bytes, length, MSG_NOSIGNAL) == (ssize_t)length;
}

bool control_receive(int socket, void *bytes, size_t length)
{
    return recv(socket, bytes, length, MSG_WAITALL) == (ssize_t)length;
}
