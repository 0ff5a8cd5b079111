#include "collector/launcher.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "channels/descriptors.h"

/* The name of a socket without a file begins with a zero byte. */
enum { NAME_AT = offsetof(struct sockaddr_un, sun_path) + 1 };

int launcher_listen(char name[LAUNCHER_SOCKET_BYTES])
{
    int listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    /* An address that is only a family has the kernel choose a free name, of five hexadecimal digits. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t length = sizeof address;
    if (setsockopt(listener, SOL_SOCKET, SO_PASSCRED, &(int){true}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) ||
        getsockname(listener, (struct sockaddr *)&address, &length)) {
        close(listener);
        return -1;
    }
    snprintf(name, LAUNCHER_SOCKET_BYTES, "%.*s", (int)(length - NAME_AT), address.sun_path + 1);
    return listener;
}

/* Anyone on the host can send to such a socket. A program that root has started may have become any user. */
static bool is_from_this_user(struct msghdr *message)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    struct ucred sender;
    if (!header || header->cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(&sender, CMSG_DATA(header), sizeof sender);
    return sender.uid == getuid() || getuid() == 0;
}

bool launcher_receive_fault(int listener, struct error *fault)
{
    for (;;) {
        _Alignas(struct cmsghdr) char credentials[CMSG_SPACE(sizeof(struct ucred))];
        struct iovec text = {.iov_base = fault->text, .iov_len = sizeof fault->text - 1};
        struct msghdr message = {
            .msg_iov = &text,
            .msg_iovlen = 1,
            .msg_control = credentials,
            .msg_controllen = sizeof credentials,
        };
        ssize_t length = recvmsg(listener, &message, 0);
        if (length < 0)
            return false;
        fault->text[length] = '\0';
        make_printable(fault->text);
        if (is_from_this_user(&message))
            return true;
    }
}

struct datagram {
    const char *name, *text;
};

static void send_datagram(void *argument)
{
    const struct datagram *datagram = argument;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, datagram->name, strlen(datagram->name));
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (sender < 0)
        return;
    sendto(sender, datagram->text, strlen(datagram->text), MSG_NOSIGNAL, (struct sockaddr *)&address,
           NAME_AT + strlen(datagram->name));
    close(sender);
}

void launcher_send_fault(const struct options *options, const struct error *fault)
{
    struct datagram datagram = {.name = options->launcher_socket, .text = fault->text};
    if (options->launcher_pid && *options->launcher_socket)
        run_with_own_descriptors(send_datagram, &datagram);
}
