// SPDX-License-Identifier: Apache-2.0
#include "daemon/lifecycle/runs.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/time.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/binding.h"
#include "daemon/agents/processes.h"
#include "daemon/agents/store.h"
#include "daemon/core/core.h"
#include "daemon/events/events.h"
#include "daemon/events/holds.h"
#include "daemon/events/refusals.h"
#include "kernel/cgroup.h"

#include <ctype.h>
#include <fcntl.h>

/* After this the runner waits no longer for what cannot be killed. That stays confined. */
#define PATIENCE_NS (10 * NSEC_PER_SEC)

static bool lost_runner; /* a `run` has hung up, and may be dead */

/* A policy of their own making must not let a user disturb a set-user-ID program. */
static bool stays_unprivileged(const struct peer *peer)
{
    auto_buf struct buf status = {}, uids = {};

    (void)read_proc_file(peer->pid, "status", &status);
    buf_printf(&uids, "%u\t%u\t%u\t%u\n", peer->uid, peer->uid, peer->uid, peer->uid);

    const char *text = buf_text(&status);
    return !uids.failed && after_prefix(status_field(text, "Uid:"), buf_text(&uids)) &&
           after_prefix(status_field(text, "NoNewPrivs:"), "1\n") &&
           after_prefix(status_field(text, "Threads:"), "1\n");
}

/* Through one descriptor, so that the groups and the map are the same process's. */
int run_map_groups(const struct peer *peer, struct error *error)
{
    auto_buf struct buf path = {}, status = {}, map = {};

    buf_printf(&path, "/proc/%d", peer->pid);

    auto_close int process = open(buf_text(&path), O_PATH | O_CLOEXEC);
    if (!stays_unprivileged(peer) || read_file_at(process, "status", 1 << 20, &status) < 0 ||
        pidfd_has_exited(peer->pidfd))
        return fail(error, -EPERM,
                    "only a command that can gain no privileges has its groups mapped");

    const unsigned long own = strtoul(status_field(buf_text(&status), "Gid:"), NULL, 10);
    char *at = (char *)status_field(buf_text(&status), "Groups:");
    buf_printf(&map, "%lu %lu 1\n", own, own);
    /* The kernel lists them in order. */
    for (unsigned long last = own, group; isdigit((u8)*at); last = group, at += strspn(at, " "))
        if ((group = strtoul(at, &at, 10)) != own && group != last)
            buf_printf(&map, "%lu %lu 1\n", group, group);

    const int r = buf_result(&map) ?: write_text_at(process, "gid_map", buf_text(&map));
    return r < 0 ? fail(error, r,
                        "cannot map your groups, which the kernel limits to a page of text: %m; "
                        "use sudo")
                 : 0;
}

int run_enrol(struct attachment *agent, const struct peer *peer, struct error *error)
{
    auto_close int cgroup = cgroup_open(agent->spec.cgroup);

    if (!agent->spec.transient || agent->spec.leader || agent->spec.server_of || agent->spec.tier ||
        agent->step || agent->ending_since_ns || peer->uid != agent->spec.owner)
        return fail(error, -EPERM, "the agent %s is not waiting for a command of yours",
                    agent->spec.name);
    if (peer->uid != 0 && !stays_unprivileged(peer))
        return fail(error, -EPERM, "only root can run a command that may gain privileges");
    agent->spec.leader = peer->pid;
    agent->spec.leader_start_ticks = process_start_ticks(peer->pid);
    processes_introduce(peer->pid);

    int r = store_save(agent, error);
    if (r < 0)
        return r;
    r = cgroup < 0                      ? cgroup
        : pidfd_has_exited(peer->pidfd) ? -ESRCH
                                        : cgroup_enter(cgroup, peer->pid);
    return r < 0 ? fail(error, r, "cannot move the command into %s: %m", agent->spec.cgroup) : 0;
}

json_t *run_started(const struct attachment *agent)
{
    return json_pack("{ss sb}", "name", agent->spec.name, "covers", agent_covers_hosts(agent));
}

static void send_summary(struct attachment *agent, bool survivors)
{
    if (!agent->runner)
        return;

    struct buf *out = client_queue(TAKE_PTR(agent->runner));
    buf_printf(out, "{\"refused\":%llu,\"survivors\":%s,", agent->refused,
               survivors ? "true" : "false");
    put_refusals(out, agent, NULL, false);
    buf_puts(out, "}\n");
}

/* Returns whether it is gone. */
static bool try_ending(struct attachment *agent)
{
    auto_close int cgroup = cgroup_open(agent->spec.cgroup);

    if (cgroup >= 0 && cgroup_is_populated(cgroup))
        (void)write_text_at(cgroup, "cgroup.kill", "1");
    /* Only an empty cgroup can be removed, so nothing is released with it. */
    if (cgroup_remove(agent->spec.cgroup) < 0) {
        if (boot_ns() > agent->ending_since_ns + PATIENCE_NS)
            send_summary(agent, true);
        return false;
    }
    events_catch_up();
    holds_reset(agent, "withdrawn");
    record_agent(agent, "ended", NULL);
    send_summary(agent, false);
    if (baseline_layer(agent)) {
        record_agent(baseline_layer(agent), "ended", NULL);
        unbind_agent(baseline_layer(agent));
    }
    unbind_agent(agent);
    return true;
}

void run_end(struct attachment *agent)
{
    agent->ending_since_ns = agent->ending_since_ns ?: boot_ns();
    if (!try_ending(agent))
        core_poll_soon();
}

/* Ending one agent takes its baseline's layer from the list too, but that is never an earlier one.
 */
#define foreach_backwards(agent)                                                      \
    for (struct attachment *agent = TAILQ_LAST(&attached, attachment_list), *before_; \
         agent && (before_ = TAILQ_PREV(agent, attachment_list, link), true); agent = before_)

static bool lives(pid_t pid, u64 start_ticks)
{
    auto_close int pidfd = pid ? open_pidfd(pid) : -ESRCH;

    return !pidfd_has_exited(pidfd) && process_start_ticks(pid) == start_ticks;
}

/* Release 0.1.0 saved no supervisor. */
static bool is_abandoned(const struct attachment *agent)
{
    const struct agent_spec *spec = &agent->spec;

    return spec->transient && !spec->tier && !agent->runner && !agent->spec.server_of &&
           (!lives(spec->leader, spec->leader_start_ticks) ||
            (spec->supervisor && !lives(spec->supervisor, spec->supervisor_start_ticks)));
}

void runs_sweep(void)
{
    foreach_backwards(agent) if (is_abandoned(agent)) run_end(agent);
}

bool runs_poll(void)
{
    bool ending = false;

    if (EXCHANGE(lost_runner, false))
        runs_sweep();
    foreach_backwards(agent) if (agent->ending_since_ns && !try_ending(agent)) ending = true;
    return ending;
}

void runs_forget_client(const struct client *client)
{
    list_foreach(agent, &attached) {
        if (agent->runner == client) {
            agent->runner = NULL;
            lost_runner = true;
            core_poll_soon();
        }
    }
}
