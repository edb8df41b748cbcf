// SPDX-License-Identifier: Apache-2.0
/* The daemon's side of bpf/net/steer.h. */
#include "daemon/gateway/gateways_parts.h"

#include "base/proc.h"
#include "base/text.h"
#include "daemon/agents/pod_names.h"
#include "daemon/agents/processes.h"
#include "daemon/core/core.h"
#include "daemon/events/events.h"
#include "kernel/coverage.h"
#include "kernel/keys.h"
#include "kernel/names.h"
#include "kernel/pins.h"

#include <agbpf/gateway.h>

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#define MAX_SUBJECTS 8192

/* The programs of an earlier release, which may have to stay in force, have neither. */
static int gateways = -EBADF, intents = -EBADF;

void listeners_forget_all(void)
{
    auto_buf struct buf keys = {};

    gateways = open_pinned_map("gateways");
    intents = open_pinned_map("intents");
    list_keys(gateways, sizeof(struct gateway_key), MAX_GATEWAYS, &keys);
    buf_foreach(struct gateway_key, key, &keys)
        (void)bpf_map_delete_elem(gateways, key);
}

/* A socket stays in the namespace that it was made in. */
static int socket_in(int namespace, u32 inode)
{
    auto_close int own = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    struct stat status;
    const bool is_elsewhere = fstat(own, &status) < 0 || status.st_ino != inode;

    if (own < 0 || (is_elsewhere && setns(namespace, CLONE_NEWNET) < 0))
        return negative_errno();

    const int fd = or_errno(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (is_elsewhere && setns(own, CLONE_NEWNET) < 0)
        abort();
    return fd;
}

int listener_open(struct gateway_slot *slot, struct error *error)
{
    const struct gateway_key key = {slot->set->agent->serial, slot->inode};
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int r = coverage_add_own(&core.kernel, error);

    if (r < 0)
        return r;

    const int fd = slot->listener = socket_in(slot->namespace, slot->inode);
    r = fd < 0 ? fd : kernel_mark_socket(&core.kernel, fd, SOCKET_GATEWAY);
    if (r == 0 &&
        (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0 ||
         getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0 ||
         getsockopt(fd, SOL_SOCKET, SO_COOKIE, &slot->cookie, &(socklen_t){sizeof(slot->cookie)}) <
             0))
        r = negative_errno();
    if (r == 0)
        r = bpf_map_update_elem(gateways, &key,
                                &(struct gateway_listener){slot->cookie, .port = address.sin_port},
                                BPF_ANY);
    return r < 0 ? fail(error, r, "cannot make the gateway of %s listen on 127.0.0.1: %m",
                        slot->set->agent->spec.name)
                 : 0;
}

void listener_close(struct gateway_slot *slot)
{
    (void)bpf_map_delete_elem(gateways,
                              &(struct gateway_key){slot->set->agent->serial, slot->inode});
    close_fd(&slot->listener);
}

/* Having waited long enough, the call fails. */
void listener_refuse(const struct attachment *agent, u32 inode)
{
    (void)bpf_map_update_elem(gateways, &(struct gateway_key){agent->serial, inode},
                              &(struct gateway_listener){}, BPF_EXIST);
}

static void put_host(struct buf *out, const struct host_name *name)
{
    for (u32 i = 0; i < name->size && i < MAX_HOST_BYTES; i++)
        buf_putc(out, host_byte(name, i));
}

/* A client that looked up "db" says that, whichever search suffix it was found with. */
static void add_name(json_t *names, const struct resolvers *resolvers, const struct host_name *name,
                     bool is_listed)
{
    auto_buf struct buf full = {}, suffix = {};

    put_host(&full, name);

    json_auto_t *entry = json_pack("{ss sb}", "full", buf_text(&full), "listed", is_listed);
    (void)json_object_set(names, buf_text(&full), entry);
    for (u32 i = 0; i < resolvers->suffix_count && i < MAX_SEARCH_SUFFIXES; i++) {
        buf_clear(&suffix);
        buf_putc(&suffix, '.');
        put_host(&suffix, &resolvers->suffixes[i]);
        if (ends_with(buf_text(&full), buf_text(&suffix)) &&
            !json_object_getn(names, full.data, full.size - suffix.size))
            (void)json_object_setn(names, full.data, full.size - suffix.size, entry);
    }
}

static json_t *names_at(const struct attachment *agent, const u32 address[static 4])
{
    auto_buf struct buf known = {};
    struct resolvers resolvers = {};
    size_t listed = names_of(&core.kernel, agent->serial, address, &known);
    json_t *names = json_object();

    (void)resolvers_get(&core.kernel, agent->serial, &resolvers);
    buf_foreach(struct known_name, name, &known)
        add_name(names, &resolvers, &name->name, listed && listed--);
    return names;
}

static json_t *address_to_json(const u32 address[static 4])
{
    char text[INET6_ADDRSTRLEN] = "";
    const bool is_ipv4 = !address[0] && !address[1] && address[2] == htonl(0xffff);

    (void)inet_ntop(is_ipv4 ? AF_INET : AF_INET6, is_ipv4 ? &address[3] : address, text,
                    sizeof(text));
    return json_sprintf(is_ipv4 ? "%s" : "[%s]", text);
}

/* As the records of its requests will have it. */
static json_t *subject_of(const struct attachment *agent, const struct intent *intent)
{
    const struct event event = {.started_ns = intent->started_ns,
                                .image = intent->image,
                                .pid = intent->pid,
                                .ppid = intent->ppid,
                                .uid = intent->uid,
                                .agent = agent->index,
                                .cgroup = intent->cgroup};
    auto_buf struct buf text = {};

    put_container(&text, agent, &event);
    buf_puts(&text, ",\"process\":");
    put_process(&text, &event);
    return text.failed ? NULL : json_stringn_nocheck(text.data, text.size);
}

json_t *find_origin(struct gateway_slot *slot, const json_t *request)
{
    static u64 last_visit;
    const struct attachment *agent = slot->set->agent;
    struct intent_key key = {slot->cookie, .port = htons(json_count(request, "port"))};
    struct intent intent;
    char visit[24];

    if (inet_pton(AF_INET, json_text(request, "address"), &key.address) != 1 ||
        json_object_size(slot->subjects) >= MAX_SUBJECTS ||
        bpf_map_lookup_elem(intents, &key, &intent) < 0)
        return json_object();
    (void)bpf_map_delete_elem(intents, &key);
    (void)events_poll(); /* so that its exec is known, and its connection is recorded first */
    (void)snprintf(visit, sizeof(visit), "%llu", ++last_visit);
    (void)json_object_set_new(slot->subjects, visit, subject_of(agent, &intent));

    auto_free char *program = read_proc_link((pid_t)intent.pid, "exe");
    return json_pack("{sI so si sb so sI sI so*}", "visit", (json_int_t)last_visit, "address",
                     address_to_json(intent.address), "port", ntohs(intent.port), "by_name",
                     intent.by_name, "names", names_at(agent, intent.address), "uid",
                     (json_int_t)intent.uid, "pid", (json_int_t)intent.pid, "program",
                     program && process_is((pid_t)intent.pid, intent.started_ns)
                         ? json_lossless(program)
                         : NULL);
}
