// SPDX-License-Identifier: Apache-2.0
#include "daemon/gateway/gateways.h"

#include "base/places.h"
#include "base/text.h"
#include "base/time.h"
#include "daemon/core/core.h"
#include "daemon/core/records.h"
#include "daemon/events/events.h"
#include "daemon/events/holds.h"
#include "daemon/gateway/gateways_parts.h"
#include "daemon/mcp/session.h"
#include "gateway/job.h"
#include "keeper/keeper.h"
#include "kernel/cgroup.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define MAX_NAMESPACES 16 /* of one agent */
#define RESTART_NS NSEC_PER_SEC
#define MOST_LAST_READS 64

static TAILQ_HEAD(, gateway_set) sets = TAILQ_HEAD_INITIALIZER(sets);

static void tell_waiter(struct gateway_set *set, const char *problem)
{
    struct error error;

    error_format(&error, 0, "%s", problem);
    if (set->waiter)
        client_send_error(TAKE_PTR(set->waiter), -EIO, &error);
}

/* What it has said of requests that it let through must still be recorded. It lets none through
 * that it cannot speak of, so once its channel is shut there is no more to come. */
static void end_channel(struct gateway_slot *slot)
{
    struct client *client = slot ? slot->client : NULL;

    if (!client)
        return;
    (void)shutdown(client->fd, SHUT_RD);
    client->closed = false;
    for (int i = 0; i < MOST_LAST_READS && client_read(client); i++) {
    }
    record_open_calls(slot);
    holds_withdraw_gate(client, 0);
    client->closed = true;
    client->data = slot->client = NULL;
}

static void on_hangup(struct client *client)
{
    end_channel(client->data);
}

static void stop_process(struct gateway_slot *slot)
{
    child_cancel(&slot->process);
    end_channel(slot);
    (void)json_object_clear(slot->subjects);
}

/* A connection would otherwise wait for as long as its client does. */
static void refuse_waiting(const struct gateway_slot *slot)
{
    for (int fd, i = 0;
         i < SOMAXCONN && (fd = accept4(slot->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; i++)
        (void)close(fd);
}

static void on_end(void *data, const struct child_result *result)
{
    struct gateway_slot *slot = data;

    stop_process(slot);
    if (boot_ns() < slot->started_ns + RESTART_NS)
        refuse_waiting(slot);
    tell_waiter(slot->set, "the gateway did not start; \"agbpf log show\" has the cause");
}

static int start_keeper(struct gateway_set *set)
{
    int ends[2];
    const int r = make_door(ends);

    if (r < 0)
        return r;

    auto_close int theirs = ends[1];
    close_fd(&set->door);
    set->door = ends[0];
    return child_start(&(struct child_plan){&keeper_job, "a keeper of credentials",
                                            set->agent->policy->text, .handed = {{"door", theirs}},
                                            .owner = &set->keeper});
}

/* The same for every gateway that this agent will have, even under another daemon. */
static json_t *seed_for(const struct attachment *agent)
{
    const u64 *secret = core.kernel.control->secret;
    char seed[SHA256_HEX + 1];

    return json_string(
        sha256_printf(seed, "authority %llx %llx %u", secret[0], secret[1], agent->serial));
}

/* A `run` brings its keeper's door, and brings it again to each new daemon. */
static bool can_start(struct gateway_set *set)
{
    const struct agent_spec *spec = &set->agent->spec;

    if (!set->kept[0] || spec->pod || spec->server_of || is_in_vm())
        return true;
    if (!spec->transient && !set->keeper)
        (void)start_keeper(set);
    return set->door >= 0;
}

static void start_process(struct gateway_slot *slot)
{
    static const struct job job = {GATEWAY_JOB};
    static const struct client_role role = {.serve = serve_gateway, .on_close = on_hangup};
    struct gateway_set *set = slot->set;
    auto_buf struct buf name = {};

    (void)sd_event_source_set_enabled(slot->source, SD_EVENT_OFF);
    if (slot->process || !can_start(set))
        return;
    stop_process(slot);

    json_t *plan = session_policies(set->agent, true);
    json_decref(EXCHANGE(slot->stamp, json_incref(json_object_get(plan, "stamp"))));
    (void)json_object_update_new(plan,
                                 json_pack("{so ss sb}", "seed", seed_for(set->agent), "folder",
                                           buf_text(&set->folder), "has_keeper", set->door >= 0));
    buf_printf(&name, "the gateway of %s", set->agent->spec.name);
    slot->started_ns = boot_ns();
    /* A job is handed all that it names, and with no keeper it leaves its door alone. */
    if (child_start(&(struct child_plan){
            &job, buf_text(&name), .json = plan,
            .handed = {{"listener", slot->listener},
                       {"namespace", slot->namespace},
                       {"door", set->door < 0 ? slot->listener : set->door}},
            .owner = &slot->process, .done = on_end, .data = slot, .role = &role, .role_data = slot,
            .ret_client = &slot->client}) < 0)
        on_end(slot, NULL);
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *slot)
{
    start_process(slot);
    return 0;
}

static void slot_free(struct gateway_slot *slot)
{
    stop_process(slot);
    TAILQ_REMOVE(&slot->set->slots, slot, link);
    release_source(&slot->source);
    listener_close(slot);
    close_fd(&slot->namespace);
    json_decref(slot->stamp);
    json_decref(slot->subjects);
    free(slot);
}

static void set_free(struct gateway_set *set)
{
    list_foreach(slot, &set->slots)
        slot_free(slot);
    tell_waiter(set, "the agent has ended");
    withdraw_trust(set);
    child_cancel(&set->keeper);
    close_fd(&set->door);
    buf_done(&set->folder);
    TAILQ_REMOVE(&sets, set, link);
    free(set);
}

static struct gateway_set *set_of(struct attachment *agent)
{
    list_foreach(set, &sets)
        if (set->agent == agent)
            return set;

    struct gateway_set *set = calloc(1, sizeof(*set));
    if (!set)
        out_of_memory();
    *set = (struct gateway_set){.agent = agent, .door = -EBADF};
    TAILQ_INIT(&set->slots);
    TAILQ_INSERT_TAIL(&sets, set, link);
    (void)snprintf(set->kept, sizeof(set->kept), "%s", json_text(agent->policy->facts, "kept"));
    name_trust_folder(set);
    return set;
}

static u32 namespace_of(pid_t pid, int *ret_fd)
{
    char path[48];
    struct stat status;

    (void)snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);

    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    if (ret_fd)
        *ret_fd = TAKE_FD(fd);
    return status.st_ino;
}

/* In the network namespace of that thread. */
static int find_slot(struct gateway_set *set, pid_t tid, struct gateway_slot **ret,
                     struct error *error)
{
    auto_close int namespace = -EBADF;
    const u32 inode = namespace_of(tid, &namespace);
    size_t count = 0;

    list_foreach(slot, &set->slots) {
        count++;
        if ((*ret = slot)->inode == inode)
            return 0;
    }

    struct gateway_slot *slot = inode && count < MAX_NAMESPACES ? malloc(sizeof(*slot)) : NULL;
    if (!slot)
        return fail(error, inode ? -ENOSPC : -ESRCH,
                    "%s gets no gateway: its process has gone, or it is over the limit of %d "
                    "network namespaces",
                    set->agent->spec.name, MAX_NAMESPACES);
    *slot = (struct gateway_slot){.set = set,
                                  .namespace = TAKE_FD(namespace),
                                  .listener = -EBADF,
                                  .inode = inode,
                                  .subjects = json_object()};
    TAILQ_INSERT_TAIL(&set->slots, slot, link);

    int r = listener_open(slot, error);
    if (r == 0 && (r = sd_event_add_io(core.loop, &slot->source, slot->listener, EPOLLIN,
                                       on_connection, slot)) < 0)
        error_format(error, r, "cannot watch a gateway's listener: %m");
    if (r < 0)
        slot_free(slot);
    else
        *ret = slot;
    return r < 0 ? r : 0;
}

static void on_wanted(const struct event *event)
{
    struct attachment *agent = attachment_at(event->agent);
    struct gateway_slot *slot = NULL;
    struct error error;

    if (!agent || agent->removed_ns)
        return;

    const int r = find_slot(set_of(agent), (pid_t)event->tid, &slot, &error);
    if (r < 0 && r != -ESRCH)
        record_error(&error);
    if (r < 0 || slot->inode != event->detail)
        listener_refuse(agent, event->detail);
}

void gateways_start(void)
{
    listeners_forget_all();
    on_gateway_wanted = on_wanted;
}

void gateways_stop(void)
{
    list_foreach(set, &sets)
        list_foreach(slot, &set->slots)
            stop_process(slot);
}

static bool is_a_door(int fd)
{
    int type = 0;

    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0 &&
           type == SOCK_SEQPACKET;
}

int gateway_open_for(struct client *client, struct attachment *agent, int door, struct error *error)
{
    auto_close int given = door;
    struct gateway_slot *slot = NULL;

    gateways_review();

    struct gateway_set *set = set_of(agent);
    const int r = find_slot(set, client->peer.pid, &slot, error);
    if (r < 0)
        return r;
    if (agent->spec.transient && !is_a_door(given))
        return fail(error, -EINVAL, "only the run that started %s can start its gateway",
                    agent->spec.name);
    if (agent->spec.transient) {
        close_fd(&set->door);
        set->door = TAKE_FD(given);
    }
    tell_waiter(set, "another has asked for the same gateway");
    if (!agent->spec.transient && slot->process && set->is_published) {
        client_send(client, json_pack("{ss}", "folder", buf_text(&set->folder)));
        return 0;
    }
    set->waiter = client;
    if (agent->spec.transient)
        list_foreach(each, &set->slots)
            stop_process(each);
    start_process(slot);
    return 0;
}

void gateways_forget_client(const struct client *client)
{
    list_foreach(set, &sets)
        if (set->waiter == client)
            set->waiter = NULL;
}

static void review_set(struct gateway_set *set)
{
    const char *kept = json_text(set->agent->policy->facts, "kept");
    json_auto_t *present = session_policies(set->agent, false);
    const bool restarts = !set->agent->spec.transient && !streq(kept, set->kept);

    if (restarts) {
        (void)snprintf(set->kept, sizeof(set->kept), "%s", kept);
        child_cancel(&set->keeper);
        close_fd(&set->door);
        set->is_published = false;
    }
    list_foreach(slot, &set->slots) {
        if (restarts)
            stop_process(slot);
        if (slot->client && !json_equal(slot->stamp, json_object_get(present, "stamp"))) {
            json_decref(EXCHANGE(slot->stamp, json_incref(json_object_get(present, "stamp"))));
            client_send(slot->client, json_pack("{sb}", "stale", true));
        }
    }
}

/* A service must find the authority there before its first connection, after a reboot too. */
static void publish_ahead(struct attachment *agent)
{
    const struct agent_spec *spec = &agent->spec;
    struct gateway_slot *slot = NULL;
    struct error error;

    if (spec->transient || spec->pod || spec->tier || streq(spec->cgroup, RUN_SLICE) ||
        !agent_covers_hosts(agent) || set_of(agent)->is_published)
        return;
    if (find_slot(set_of(agent), getpid(), &slot, &error) < 0)
        record_error(&error);
    else
        start_process(slot);
}

void gateways_review(void)
{
    static u64 seen;

    if (EXCHANGE(seen, attachments_version) == attachments_version)
        return;
    list_foreach(set, &sets)
        (set->agent->removed_ns ? set_free : review_set)(set);
    list_foreach(agent, &attached)
        publish_ahead(agent);
}

void gateways_tick(void)
{
    list_foreach(set, &sets)
        list_foreach(slot, &set->slots)
            if (!slot->process)
                (void)sd_event_source_set_enabled(slot->source, SD_EVENT_ON);
}

static bool is_in_use(const struct gateway_slot *slot)
{
    auto_buf struct buf pids = {};

    if (slot->inode == namespace_of(getpid(), NULL) || slot->set->agent->spec.transient)
        return true;
    cgroup_list_processes(slot->set->agent->spec.cgroup, true, &pids);
    buf_foreach(pid_t, pid, &pids)
        if (namespace_of(*pid, NULL) == slot->inode)
            return true;
    return false;
}

void gateways_sweep(void)
{
    list_foreach(set, &sets)
        list_foreach(slot, &set->slots)
            if (!is_in_use(slot))
                slot_free(slot);
}
