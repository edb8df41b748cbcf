// SPDX-License-Identifier: Apache-2.0
#include "sockets.h"

#include "harness.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/un.h>

struct address address_of(const char *text, int port)
{
    struct address address = {};
    struct sockaddr_in *ipv4 = (void *)&address.storage;
    struct sockaddr_in6 *ipv6 = (void *)&address.storage;
    struct sockaddr_un *local = (void *)&address.storage;

    if (inet_pton(AF_INET, text, &ipv4->sin_addr) == 1) {
        ipv4->sin_family = AF_INET;
        ipv4->sin_port = htons(port);
        address.size = sizeof(*ipv4);
    } else if (inet_pton(AF_INET6, text, &ipv6->sin6_addr) == 1) {
        ipv6->sin6_family = AF_INET6;
        ipv6->sin6_port = htons(port);
        address.size = sizeof(*ipv6);
    } else {
        local->sun_family = AF_UNIX;
        memcpy(local->sun_path, text, strlen(text));
        if (text[0] == '@')
            local->sun_path[0] = '\0';
        address.size = offsetof(struct sockaddr_un, sun_path) + strlen(text);
    }
    return address;
}

int serve_at(int type, const char *text, int port)
{
    struct address address = address_of(text, port);
    const int fd = socket(address.storage.ss_family, type, 0), on = 1;

    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        bind(fd, SOCKADDR(address)) < 0 || (type == SOCK_STREAM && listen(fd, 64) < 0))
        return -1;
    if (address.storage.ss_family == AF_UNIX && text[0] != '@' && geteuid() == 0)
        (void)!chown(text, USER, USER);
    return fd;
}

int connect_at(int type, const char *text, int port)
{
    struct address address = address_of(text, port);
    const int fd = socket(address.storage.ss_family, type, 0);

    return connect(fd, SOCKADDR(address)) < 0 ? -1 : fd;
}

long send_to(const char *text, int port)
{
    struct address address = address_of(text, port);

    return sendto(socket(address.storage.ss_family, SOCK_DGRAM, 0), "x", 1, 0, SOCKADDR(address));
}

/* Loopback delivers within the sender's own call, so there is little to wait for. */
bool has_arrived(int server)
{
    struct pollfd ready = {.fd = server, .events = POLLIN};
    char byte;

    if (poll(&ready, 1, 20) <= 0)
        return false;
    if (recv(server, &byte, 1, MSG_DONTWAIT) < 0)
        (void)close(accept(server, NULL, NULL));
    return true;
}

struct parcel {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *wrap(struct parcel *parcel)
{
    *parcel = (struct parcel){.message = {.msg_iov = &parcel->data,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof(parcel->control)},
                              .data = {&parcel->byte, 1}};
    return (struct cmsghdr *)parcel->control;
}

long send_descriptor(int socket, int fd)
{
    struct parcel parcel;
    struct cmsghdr *header = wrap(&parcel);

    *header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof(fd));
    return sendmsg(socket, &parcel.message, 0);
}

long receive_descriptor(int socket)
{
    struct parcel parcel;
    const struct cmsghdr *header = wrap(&parcel);
    int fd;

    if (recvmsg(socket, &parcel.message, MSG_PEEK) < 0)
        return -1;
    memcpy(&fd, CMSG_DATA(header), sizeof(fd));
    return parcel.message.msg_flags & MSG_CTRUNC ? fail_with(EBADMSG) : fd;
}

int offer_descriptor(int fd)
{
    int pair[2];

    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), errno);
    assert_return_code(send_descriptor(keep(pair[0]), fd), errno);
    return keep(pair[1]);
}

long steal_descriptor(pid_t pid, int fd)
{
    return syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, pid, 0), fd, 0);
}
