// SPDX-License-Identifier: Apache-2.0
#include "vm/session.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/time.h"
#include "policy/check/review.h"
#include "policy/resolve/file_tree.h"
#include "vm/host.h"
#include "vm/monitor.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/stat.h>

#define LAST_WORDS_NS (10 * NSEC_PER_SEC)
#define LAST_WAIT_US 100000
#define SHOWN_LEFT 5

static struct {
    struct vm_order *order;
    struct arena *arena;
    const char *folder, *run; /* the user's, and this VM's */
    struct machine machine;
    struct shares shares;
    struct jail jail;
    struct monitor monitor;
    int enclosure;   /* see enclose_monitor() */
    u64 deadline_ns; /* once it has been told to end */
} session = {.monitor = NO_MONITOR};

bool vm_is_running(int runs, const char *name)
{
    auto_close int fd = openat(runs, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
}

static const char *in_run(const char *name)
{
    return arena_printf(session.arena, "%s/%s", session.run, name);
}

/* Its frame may have changes that are nowhere else. */
static const char *set_aside(const char *run)
{
    const char *all = arena_printf(session.arena, "%s/kept", session.folder),
               *kept = arena_printf(session.arena, "%s/%s-%llu", all, basename(run),
                                    wall_ns() / NSEC_PER_SEC);
    auto_close int made = open_made_directory(all, 0700);

    return rename(arena_printf(session.arena, "%s/frame", run), kept) == 0 ? kept : NULL;
}

static void clear_away_dead_runs(const char *runs, int fd)
{
    auto_closedir DIR *listing = list_directory(fd);

    for (const struct dirent *entry; (entry = next_entry(listing));) {
        const char *run = arena_printf(session.arena, "%s/%s", runs, entry->d_name);

        if (vm_is_running(fd, entry->d_name))
            continue;
        if (set_aside(run) || access(arena_printf(session.arena, "%s/frame", run), F_OK) < 0)
            remove_tree(run);
    }
}

static int claim_name(struct error *error)
{
    const struct vm_order *order = session.order;
    const char *runs = arena_printf(session.arena, "%s/" RUNS_FOLDER, session.folder);
    auto_close int lock = (host.folder = open_made_directory(session.folder, 0700)) < 0
                              ? host.folder
                              : open_made_directory(runs, 0700);
    int r = lock < 0 ? lock : or_errno(flock(lock, LOCK_EX));

    if (!is_made_of(order->name, AGENT_NAME_CHARACTERS) || *order->name == '.' ||
        strlen(order->name) > MAX_AGENT_NAME)
        return fail(error, -EINVAL,
                    "a name has up to %d letters, digits and ._-@, and starts with no dot",
                    MAX_AGENT_NAME);
    if (r < 0)
        return fail(error, r, "cannot make %s: %m", runs);
    clear_away_dead_runs(runs, lock);
    for (u32 number = 1; number == 1 || (r == -EEXIST && order->may_number); number++) {
        host.name = arena_printf(session.arena, number > 1 ? "%s-%u" : "%s", order->name, number);
        r = or_errno(mkdirat(lock, host.name, 0700));
    }
    if (r < 0)
        return r == -EEXIST ? fail(error, -EINVAL, "a VM named %s is running already", host.name)
                            : fail(error, r, "cannot write in %s: %m", runs);
    session.run = arena_printf(session.arena, "%s/%s", runs, host.name);
    host.run_folder = open(session.run, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    host.trust_folder = open_made_directory(in_run("trust"), 0755);
    return flock(host.run_folder, LOCK_EX) < 0 || host.trust_folder < 0
               ? fail(error, negative_errno(), "cannot write in %s: %m", session.run)
               : 0;
}

/* The shares are taken from the view that the command would have had. */
static int enter_view(struct error *error)
{
    const char *map = arena_printf(session.arena, "%u %u 1", getegid(), getegid());
    int r = view_unshare(session.order->view, error);

    if (r > 0 && (r = write_text_at(AT_FDCWD, "/proc/self/gid_map", map)) < 0)
        return fail(error, r, "cannot map your group: %m");
    return r ?: view_enter(session.order->view, geteuid(), error);
}

static int prepare_shares(struct error *error)
{
    const struct vm_order *order = session.order;
    const struct sharing sharing = {order->checked, order->view, session.folder, in_run("trust")};

    session.jail.frame = in_run("frame");
    session.jail.shares = &session.shares;
    return enter_view(error) ?: plan_shares(&sharing, &session.shares, error) ?: make_frame(session.jail.frame, &session.shares, error);
}

static int on_console(sd_event_source *source, int fd, uint32_t events, void *data)
{
    return monitor_listen(&session.monitor) ? 0 : sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int on_told_to_end(sd_event_source *source, const struct signalfd_siginfo *info, void *data)
{
    session.deadline_ns = session.deadline_ns ?: boot_ns() + LAST_WORDS_NS;
    return 0;
}

static void on_failure(void)
{
    const char *cause = host.has_failed ? NULL : monitor_end(&session.monitor, session.arena);

    if (cause)
        host_fail("the VM has died: %s", cause);
    kill_child(EXCHANGE(session.monitor.pid, 0));
}

static int open_streams(struct command_streams *streams)
{
    int r = 0;

    for (int i = 0; i < STDIO_STREAMS; i++)
        if (streams->stdio[i] >= 0)
            r = r
                    ?: mux_open(&host.mux, json_pack("{ss si}", "kind", "stdio", "number", i),
                                TAKE_FD(streams->stdio[i]));
    return r ?: mux_open(&host.mux, json_pack("{ss}", "kind", "command"), TAKE_FD(streams->orders));
}

static int begin_serving(struct error *error)
{
    int r = host_begin(TAKE_FD(session.monitor.channel), error);

    if (r < 0)
        return r;
    r = open_streams(&session.order->streams)
            ?: sd_event_add_io(host.loop, NULL, session.monitor.console, EPOLLIN, on_console, NULL);
    if (r >= 0)
        r = sd_event_add_signal(host.loop, NULL, SIGTERM | SD_EVENT_SIGNAL_PROCMASK, on_told_to_end,
                                NULL);
    return r < 0 ? fail(error, r, "cannot wait for the VM: %m") : 0;
}

static int start(struct error *error)
{
    const struct checked_policy *checked = session.order->checked;
    int r = find_machine(session.arena, checked->inquiry.environment->home, session.order->kernel,
                         checked->policy->limits[RESOURCE_MEMORY], &session.machine, error)
        ?: check_namespaces(error) ?: claim_name(error);

    if (r < 0)
        return r;
    if (!session.machine.has_kvm)
        say("the VM is emulated, which is slow, since %s", why_no_kvm());
    session.jail.machine = &session.machine;

    const int state = open_snapshot(session.arena, session.folder, &session.machine,
                                    &session.jail.snapshot, error);
    if ((r = state) < 0 ||
        ((r = session.enclosure = enclose_monitor(checked, host.name, &session.jail, error)) < 0 &&
         r != -ENOTCONN))
        return r;
    return prepare_shares(error) ?: monitor_start(&session.monitor, &session.jail, state, error) ?: begin_serving(error);
}

static bool may_change(const char *path, bool is_folder, const char *next)
{
    const struct inquiry *inquiry = &session.order->checked->inquiry;
    const u32 ruling = evaluate_file(&host.relaxed->tables, &inquiry->caller, path, is_folder,
                                     next ? OP_WRITE : OP_DELETE);
    const struct rule *rule = ruling_rule(host.relaxed, ruling);

    if (RULING_VERDICT(ruling) != VERDICT_ASK)
        return RULING_VERDICT(ruling) == VERDICT_ALLOW;
    if (change_is_approved(path, rule))
        return true;

    const char *after = next && rule && rule->review
                            ? read_settings_file(session.arena, inquiry->environment, next)
                            : NULL;
    return after &&
           change_is_harmless(
               path, read_settings_file(session.arena, inquiry->environment, path) ?: "", after);
}

static bool may_change_nothing(const char *path, bool is_folder, const char *next)
{
    return false;
}

/* A guest that has not said that it is done may have left files half written. */
static void put_changes_in_place(void)
{
    strings left = {};

    keep_changes(session.arena, session.jail.frame, &session.shares,
                 host.has_ended ? may_change : may_change_nothing, &left);
    if (!left.count)
        return;

    const char *kept = set_aside(session.run);
    const bool has_more = left.count > SHOWN_LEFT;

    left.count = has_more ? SHOWN_LEFT : left.count;
    if (!kept)
        session.run = NULL; /* so that it stays, for the next run to set aside */
    say("the changes to %s%s were not put in place, since %s; they are kept in %s",
        join_texts(session.arena, &left, ", "), has_more ? " and others" : "",
        host.has_ended ? "they are not allowed or the host has changed files there too"
                       : "the VM did not end well",
        kept ?: session.jail.frame);
}

static int serve(void)
{
    while (!session.deadline_ns || (host.policy && !host.has_ended && !host.has_failed &&
                                    talk_numbered(host.runner) && boot_ns() < session.deadline_ns))
        host_turn(session.deadline_ns ? LAST_WAIT_US : UINT64_MAX);
    monitor_done(&session.monitor);
    if (host.has_failed && !host.is_failure_told)
        say("%s", host.failure.text);
    if (host.policy)
        put_changes_in_place();
    return host.has_failed ? EXIT_UNABLE : 0;
}

int keep_vm(struct vm_order *order, int ready)
{
    struct vm_start outcome = {};

    session.order = order;
    session.arena = &order->checked->inquiry.context->arena;
    session.folder = vm_folder(session.arena, order->checked->inquiry.environment->home);
    host = (struct host){.log_folder =
                             arena_printf(session.arena, "%s/" VM_LOG_FOLDER, session.folder),
                         .door = order->door,
                         .on_failure = on_failure};
    (void)signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    outcome.result = start(&outcome.error);
    (void)snprintf(outcome.name, sizeof(outcome.name), "%s", host.name ?: "");
    (void)write_all(ready, &outcome, sizeof(outcome));

    const int status = outcome.result < 0 ? EXIT_UNABLE : serve();
    monitor_done(&session.monitor);
    if (host.loop)
        host_done();
    if (session.run)
        remove_tree(session.run);
    return status;
}
