// SPDX-License-Identifier: Apache-2.0
#include "base/socket.h"

#include "base/cleanup.h"
#include "base/places.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

int daemon_socket_address(const char *name, struct sockaddr_un *ret)
{
    *ret = (struct sockaddr_un){.sun_family = AF_UNIX};

    const int size =
        snprintf(ret->sun_path, sizeof(ret->sun_path), "%s/%s", place(PLACE_RUN), name);
    return size < (int)sizeof(ret->sun_path) ? 0 : -ENAMETOOLONG;
}

struct sockaddr_un socket_address_at(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    (void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", folder, name);
    return address;
}

int open_pair(int *ret_one, int *ret_other)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return negative_errno();
    *ret_one = ends[0];
    *ret_other = ends[1];
    return 0;
}

int listen_at(const struct addrinfo *address)
{
    auto_close int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return negative_errno();
    return TAKE_FD(fd);
}

union stdio_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(3 * sizeof(int))];
};

int send_descriptors(int socket, const char *text, const int *fds, size_t count, int flags)
{
    union stdio_room room = {.header = {CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    const struct msghdr message = {.msg_iov = &(struct iovec){(void *)text, strlen(text)},
                                   .msg_iovlen = 1,
                                   .msg_control = &room,
                                   .msg_controllen = CMSG_SPACE(count * sizeof(int))};

    memcpy(room.bytes + CMSG_LEN(0), fds, count * sizeof(int));
    return sendmsg(socket, &message, flags | MSG_NOSIGNAL) < 0 ? negative_errno() : 0;
}

ssize_t receive_with_stdio(int socket, void *bytes, size_t size, int stdio[static 3])
{
    union stdio_room room = {};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = sizeof(room)};
    const ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

    /* Padding leaves room for a fourth. */
    for (size_t i = 0; received >= 0 && room.header.cmsg_type == SCM_RIGHTS &&
                       CMSG_LEN((i + 1) * sizeof(int)) <= room.header.cmsg_len;
         i++) {
        auto_close int fd = -EBADF;

        memcpy(&fd, room.bytes + CMSG_LEN(i * sizeof(int)), sizeof(fd));
        if (i < 3 && stdio[i] < 0)
            stdio[i] = TAKE_FD(fd);
    }
    return received;
}

int socket_groups(int socket, struct buf *groups)
{
    socklen_t size = 0;

    (void)getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);

    char *room = buf_reserve(groups, size);
    if (!room || getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, room, &size) < 0)
        return negative_errno();
    groups->size += size;
    return 0;
}

uid_t uid_of_client(const struct sockaddr_storage *listener, const char *address, u16 port)
{
    const struct sockaddr_in *four = (const void *)listener;
    const struct sockaddr_in6 *six = (const void *)listener;
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {{sizeof(question), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
                  {listener->ss_family, IPPROTO_TCP,
                   .id = {htons(port), four->sin_port,
                          .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer;
    auto_close int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    if (listener->ss_family == AF_INET)
        memcpy(question.body.id.idiag_dst, &four->sin_addr, sizeof(four->sin_addr));
    else
        memcpy(question.body.id.idiag_dst, &six->sin6_addr, sizeof(six->sin6_addr));
    /* One that has been closed has no inode, and would seem to be root's. With none, the kernel
     * answers with a listener on that port. */
    if (inet_pton(listener->ss_family, address, question.body.id.idiag_src) != 1 ||
        send(fd, &question, sizeof(question), 0) < 0 ||
        recv(fd, &answer, sizeof(answer), 0) != sizeof(answer) ||
        answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY || !answer.body.idiag_inode ||
        !answer.body.id.idiag_dport)
        return (uid_t)-1;
    return answer.body.idiag_uid;
}
