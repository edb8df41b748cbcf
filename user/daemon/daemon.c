// SPDX-License-Identifier: Apache-2.0
#include "daemon/daemon.h"

#include "base/failpoint.h"
#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/pulse.h"
#include "base/time.h"
#include "daemon/agents/binding.h"
#include "daemon/agents/dns_files.h"
#include "daemon/agents/freezer.h"
#include "daemon/agents/processes.h"
#include "daemon/agents/quota.h"
#include "daemon/agents/store.h"
#include "daemon/agents/stranded.h"
#include "daemon/agents/units.h"
#include "daemon/control/agent_commands.h"
#include "daemon/control/connections.h"
#include "daemon/control/health.h"
#include "daemon/control/metrics.h"
#include "daemon/core/client.h"
#include "daemon/core/core.h"
#include "daemon/core/lock.h"
#include "daemon/core/records.h"
#include "daemon/core/rest.h"
#include "daemon/core/users.h"
#include "daemon/events/answers.h"
#include "daemon/events/events.h"
#include "daemon/events/holds.h"
#include "daemon/gateway/gateways.h"
#include "daemon/lifecycle/baseline.h"
#include "daemon/lifecycle/exports.h"
#include "daemon/lifecycle/log_maintenance.h"
#include "daemon/lifecycle/mounts.h"
#include "daemon/lifecycle/restore.h"
#include "daemon/lifecycle/runs.h"
#include "daemon/pods/cluster.h"
#include "daemon/pods/node.h"
#include "kernel/cgroup.h"
#include "kernel/coverage.h"
#include "kernel/pins.h"
#include "kernel/probe.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#define TICK_US 1000000
#define TICKS_PER_SWEEP 10
#define NICENESS (-10) /* as in agbpf.service */

/* While events come, the kernel does not wake us for each. The flag is cleared before the ring is
 * looked at, so none can slip in between. */
static int on_poll(sd_event_source *source, uint64_t now, void *data)
{
    __atomic_store_n(&core.kernel.control->polling, false, __ATOMIC_SEQ_CST);

    const enum activity activity = events_poll();
    const bool is_behind = holds_freeze_next() || activity == RING_BACKLOG;

    if (runs_poll() || is_behind || activity != RING_IDLE)
        core_poll_soon();
    if (is_behind)
        (void)sd_event_source_set_time_relative(source, 0);
    return 0;
}

static int on_events(sd_event_source *source, int fd, uint32_t events, void *data)
{
    core_poll_soon();
    (void)events_poll();
    return 0;
}

static int on_tick(sd_event_source *source, uint64_t now, void *data)
{
    static unsigned ticks;

    core_beat();
    events_collect_counts();
    /* Before any agent ends here, since its gateway listens until this turn of the loop is over. */
    bindings_keep_covered(NULL);
    runs_sweep();
    bindings_keep_limits();
    answers_sweep();
    if (events_poll() == RING_BACKLOG) {
        core_poll_soon();
    } else if (!core_is_stalled()) { /* else the ring may still name them */
        bindings_retire(boot_ns());
        policies_retire(boot_ns());
    }
    if (++ticks % TICKS_PER_SWEEP == 0) {
        holds_sweep();
        processes_sweep();
        dns_files_sweep();
        gateways_sweep();
        bindings_sweep(false);
        kernel_end_succession(&core.kernel);
    }
    health_keep_pins();
    dns_files_tick();
    gateways_tick();
    exports_tick();
    metrics_tick();
    node_tick();
    maintenance_tick();
    rest_tick();
    (void)sd_notify(false, "WATCHDOG=1");
    (void)sd_event_source_set_time_relative(source, TICK_US);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *data)
{
    core.stopping = true;
    return 0;
}

static void use_config(struct config *next)
{
    exports_stop(false);
    metrics_stop();
    config_done(&core.config);
    core.config = EXCHANGE(*next, (struct config){});
    maintenance_note_reload();
    quota_note_reload();
    record_daemon("reloaded", NULL);
    exports_tick();
    metrics_tick();
}

static void on_config_checked(void *next, const struct child_result *result)
{
    struct error error = {"the users in the configuration could not be looked up"};

    if (result->status == 0) {
        use_config(next);
        return;
    }
    (void)!pread(result->output, &error, sizeof(error), 0);
    record_error(&error);
}

/* A configuration that is wrong leaves the one before it in use. */
static int on_hangup(sd_event_source *source, const struct signalfd_siginfo *info, void *data)
{
    static struct config next;
    static struct child *checker;
    struct error error;

    child_cancel(&checker);
    config_done(&next);
    next = (struct config){};
    if (config_load_unchecked(&next, &error) < 0)
        record_error(&error);
    else if (!next.names_users)
        use_config(&next);
    else
        (void)child_start(&(struct child_plan){&config_job, .owner = &checker,
                                               .done = on_config_checked, .data = &next});
    return 0;
}

/* The ring is watched for edges, since it stays readable while the disk refuses its records. */
static int make_loop(struct error *error)
{
    const sigset_t signals = SIGNAL_SET(SIGTERM, SIGINT, SIGHUP);
    int r;

    (void)sigprocmask(SIG_SETMASK, &signals, NULL);
    if ((r = sd_event_new(&core.loop)) < 0 ||
        (r = sd_event_add_signal(core.loop, NULL, SIGTERM, on_signal, NULL)) < 0 ||
        (r = sd_event_add_signal(core.loop, NULL, SIGINT, on_signal, NULL)) < 0 ||
        (r = sd_event_add_signal(core.loop, NULL, SIGHUP, on_hangup, NULL)) < 0 ||
        (r = sd_event_add_io(core.loop, NULL, core.kernel.events, EPOLLIN | EPOLLET, on_events,
                             NULL)) < 0 ||
        (r = sd_event_add_time_relative(core.loop, &core.poll, CLOCK_BOOTTIME, POLL_US, 1000,
                                        on_poll, NULL)) < 0 ||
        (r = sd_event_add_time_relative(core.loop, NULL, CLOCK_BOOTTIME, TICK_US, 0, on_tick,
                                        NULL)) < 0)
        return fail(error, r, "cannot make the event loop: %m");
    return 0;
}

static void prepare_process(void)
{
    failpoints_arm();
    (void)umask(022);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
    raise_descriptor_limit();
}

/* A call that asks spins until the daemon freezes it, so with an equal share of the CPU, the more
 * of them there were the longer each would take. Children get the usual priority, and one that root
 * has chosen is left alone. */
static void raise_priority(void)
{
    if (getpriority(PRIO_PROCESS, 0) == 0 && sched_getscheduler(0) == SCHED_OTHER &&
        sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){}) == 0)
        (void)setpriority(PRIO_PROCESS, 0, NICENESS);
}

/* Whatever a later release wrote is refused here, before anything has been changed. */
static int open_state(struct error *error)
{
    int r;

    (void)mlock(&core.log.signer, sizeof(core.log.signer)); /* or swap would keep old keys */
    core.wall_offset_ns = wall_offset_ns();
    users_start(connections_on_user);
    if ((r = store_open(error)) < 0 || (r = store_check_versions(error)) < 0)
        return r;
    r = log_open(&core.log, place(PLACE_LOG), place(PLACE_STATE), known_groups()->auditors, error);
    if (r < 0 || (r = kernel_open(&core.kernel, error)) < 0 || (r = events_open(error)) < 0)
        return r;
    return make_loop(error);
}

static void take_over(void)
{
    maintenance_begin(saved_calls_count());
    if (core.kernel.upgrade_failure.text[0])
        record_error(&core.kernel.upgrade_failure);
    restore_attachments();
    baseline_review(RUN_SLICE);
    record_saved_calls();
    dns_files_start();
    gateways_start();
    bindings_sweep(core.kernel.adopted);
    /* Asks are denied until the heartbeat starts, so no new hold is mistaken for an old one. */
    core.kernel.control->heartbeat_ns = 0;
    events_catch_up();
    holds_deny_all("daemon-restarted");
    answers_to_inherited();
    (void)maintenance_checkpoint("start");
}

static int start(struct error *error)
{
    struct error misconfiguration;
    const int configured = config_load(&core.config, &misconfiguration);
    /* A slip in the configuration must not keep the saved attachments from returning at boot. */
    int r = configured < 0 && pins_exist() ? 0 : open_state(error);

    if (r == 0 && core.loop)
        take_over();
    if (configured < 0)
        return fail(error, configured, "%s", misconfiguration.text);
    if (r < 0 || (r = mounts_watch(error) ?: connections_listen(error) ?: node_start(error)) < 0)
        return r;
    exports_tick();
    metrics_tick();
    core.kernel.control->daemon_pid = getpid();
    core_beat();
    return 0;
}

/* Enforcement goes on. Only asking needs a daemon. */
static int stop(struct error *error)
{
    if (cluster && cluster->uninstalls && unload_all(NULL, error) < 0)
        record_error(error);
    connections_stop_listening();
    core.kernel.control->daemon_pid = 0;
    core.kernel.control->heartbeat_ns = 0;
    events_catch_up();
    holds_deny_all("daemon-stopped");
    gateways_stop();
    /* No hook can ask for this from now on, and an earlier release knows no other place. */
    if (pins_exist() && coverage_widen(&core.kernel, error) < 0)
        record_error(error);
    record_daemon("stopped", NULL);

    const int r = maintenance_checkpoint("shutdown");
    records_flush(false);
    clients_flush();
    exports_stop(true);
    metrics_stop();
    maintenance_stop();
    stranded_end_insurance();
    return r < 0
               ? fail(error, r, "the last records could not be written to %s: %m", place(PLACE_LOG))
               : 0;
}

static int serve(struct error *error)
{
    int r = 0;

    while (!core.stopping && r >= 0) {
        /* In this order, so that whatever a reply speaks of is in the log already. */
        gateways_review();
        maintenance_flush();
        clients_flush();
        r = sd_event_run(core.loop, UINT64_MAX);
    }
    return stop(error) ?: r < 0 ? fail(error, r, "the event loop failed: %m") : 0;
}

int daemon_run(bool in_cluster, void (*ready)(void), struct error *error)
{
    prepare_process();

    int r = in_cluster ? node_prepare(error) : 0;
    if (r < 0)
        return r;

    auto_close int lock = take_daemon_lock(error);
    if (lock >= 0)
        core_start_pulse();
    if (lock >= 0 && !in_cluster && !kernel_is_loaded())
        units_hold_back();
    /* What the host lacks says more than that no lock could be made. */
    if ((r = probe_host(error)) < 0 || (r = lock) < 0 || (r = start(error)) < 0)
        return r;
    raise_priority();
    ready();
    (void)sd_notify(false, "READY=1");
    return serve(error);
}

int daemon_remove_remains(struct error *error)
{
    auto_close int lock = take_daemon_lock(error);
    const int r = lock < 0 ? lock : store_open(error) ?: remove_pins(error);
    struct error ignored;

    if (r < 0)
        return r;
    remove_saved_state();
    if (cgroups_open(&ignored) == 0) {
        thaw_all();
        (void)cgroup_remove(CANARY_CGROUP);
    }
    return 0;
}
