// SPDX-License-Identifier: Apache-2.0
/* `status` and `doctor`. */
#include "artifact/host_policy.h"
#include "base/file.h"
#include "base/links.h"
#include "base/places.h"
#include "base/pulse.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "cli/vm.h"
#include "client/connection.h"
#include "daemon/agents/store.h"
#include "daemon/agents/stranded.h"
#include "daemon/core/config.h"
#include "kernel/canary.h"
#include "kernel/load.h"
#include "kernel/pins.h"
#include "kernel/probe.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

static void list_saved(void *agents, const char *file, const json_t *saved,
                       const struct error *problem)
{
    if (saved)
        (void)json_array_append_new(agents, json_pack("{ss ss}", "name", json_text(saved, "name"),
                                                      "cgroup", json_text(saved, "cgroup")));
}

static void put_daemon_problem(struct buf *out, bool is_silent)
{
    const pid_t pid = pulse_owner();

    if (!pid)
        buf_puts(out, is_silent ? "the daemon does not answer" : "no daemon is running");
    else
        buf_printf(out, "the daemon (pid %d) %s", pid,
                   is_silent            ? "does not answer"
                   : kernel_is_loaded() ? "is starting or stopping"
                                        : "is starting");
}

/* Pins enforce with no daemon, and a canary can tell whether they do. */
static json_t *status_without_daemon(bool is_silent)
{
    auto_buf struct buf problem = {};
    struct kernel kernel = {};
    struct error error;
    const bool loaded = kernel_is_loaded(),
               enforcing = loaded && probe_host(&error) == 0 && canary_check(&error) == 0;
    const size_t waiting =
        enforcing && kernel_look_in(&kernel, &error) == 0 ? count_stranded(&kernel) : 0;
    json_t *agents = json_array();

    if (enforcing && store_open(&error) == 0)
        store_visit(list_saved, agents);
    put_daemon_problem(&problem, is_silent);
    if (enforcing)
        buf_puts(&problem, ", so new asks are denied and records wait in the kernel");
    else
        buf_printf(&problem, ", and %s",
                   loaded          ? error.text
                   : pulse_owner() ? "enforces nothing until the kernel has checked its programs"
                                   : "nothing is loaded");
    if (waiting)
        buf_printf(&problem, "; calls that still wait, and that \"agbpf release\" denies: %zu",
                   waiting);
    return json_pack("{sb so sn so}", "enforcing", enforcing, "problem",
                     json_lossless(buf_text(&problem)), "daemon", "agents", agents);
}

static void put_kernel(struct buf *out, const json_t *kernel)
{
    buf_puts(out, "kernel:    ");
    put_display(out, json_text(kernel, "release"));
    json_foreach_index(i, hook, json_object_get(kernel, "absent_hooks"))
        buf_printf(out, "%s %s", i ? "," : "; hooks that it lacks and does not need:",
                   json_string_value(hook) ?: "");
    buf_putc(out, '\n');
    if (!json_flag(kernel, "sequence_locks"))
        buf_puts(out, "           opens are slower, since /proc/kallsyms hides rename_lock "
                      "(kptr_restrict=2, or no CONFIG_KALLSYMS_ALL)\n");
}

static void put_whereabouts(struct buf *out, const json_t *agent)
{
    static const char *const facts[][2] = {{"command", ""}, {"user", "as "}, {"workspace", "in "}};
    const size_t before = out->size;

    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        if (!json_optional(agent, facts[i][0]))
            continue;
        buf_printf(out, "%s%s", out->size == before ? "    " : ", ", facts[i][1]);
        put_display(out, json_text(agent, facts[i][0]));
    }
    buf_puts(out, out->size == before ? "" : "\n");
}

/* The list is null where this user cannot know it. */
static void add_artifact_policies(json_t *status)
{
    CLEANUP(trust_done) struct trust_policy trust;
    struct error error;
    const int r = trust_load(&trust, &error);
    json_t *files = r < 0 || trust.is_partial ? json_null() : texts_to_json(&trust.files);

    (void)json_object_update_new(status, json_pack("{so so*}", "artifact_policies", files,
                                                   "artifact_policy_problem",
                                                   r < 0 ? json_lossless(error.text) : NULL));
}

static void put_artifact_policies(struct buf *out, const json_t *status)
{
    const json_t *files = json_object_get(status, "artifact_policies");
    const char *problem = json_optional(status, "artifact_policy_problem");

    buf_puts(out, "accepts:   ");
    if (problem)
        put_display(out, streq(problem, json_text(status, "problem")) ? "no policy" : problem);
    else if (json_is_null(files))
        buf_printf(out, "unknown, since only root can read all of %s", place(PLACE_CONFIG));
    else if (!json_array_size(files))
        buf_printf(out, "any policy, since there is no ArtifactPolicy in %s", place(PLACE_CONFIG));
    json_foreach_index(i, file, files) {
        buf_puts(out, i ? " and " : "policies that pass the ArtifactPolicy in ");
        put_display(out, json_string_value(file));
    }
    buf_putc(out, '\n');
}

static void print_status(const json_t *status)
{
    const json_t *daemon = json_object_get(status, "daemon");
    auto_buf struct buf out = {};

    buf_printf(&out, "enforcing: %s\n", json_flag(status, "enforcing") ? "yes" : "no");
    if (*json_text(status, "problem"))
        put_display_line(&out, "problem:   ", json_text(status, "problem"));
    if (json_is_object(daemon))
        buf_printf(&out, "daemon:    pid %llu, version %s\n", json_count(daemon, "pid"),
                   json_text(daemon, "version"));
    if (json_object_get(status, "kernel"))
        put_kernel(&out, json_object_get(status, "kernel"));
    put_artifact_policies(&out, status);
    buf_printf(&out, "agents:    %zu\n", json_array_size(json_object_get(status, "agents")));
    json_foreach_item(agent, json_object_get(status, "agents")) {
        buf_printf(&out, "  %s  ", json_text(agent, "name"));
        put_display(&out, json_text(agent, "cgroup"));
        if (json_object_get(agent, "mode"))
            buf_printf(&out, "  %s %s (%.12s), %llu refused, %llu waiting",
                       json_text(agent, "mode"), json_text(agent, "policy_name"),
                       json_text(agent, "policy"), json_count(agent, "refused"),
                       json_count(agent, "waiting"));
        json_foreach_index(n, mark, json_object_get(agent, "marks"))
            buf_printf(&out, "%s %s", n ? "," : ", marked", json_string_value(mark) ?: "");
        buf_putc(&out, '\n');
        put_whereabouts(&out, agent);
    }
    print_buf(stdout, &out);
}

static int ask_status(json_t **ret, struct error *error)
{
    auto_connection struct connection connection = NO_HASTY_CONNECTION;

    return connect_to(&connection, CONTROL_SOCKET, error)
               ?: ask_daemon(&connection, json_pack("{ss}", "do", "status"), ret, error);
}

int do_status(const struct options *options)
{
    json_auto_t *status = NULL;
    struct error error;
    const int r = ask_status(&status, &error);

    if (r == -ECONNREFUSED || r == -ETIMEDOUT) {
        if (geteuid() != 0)
            return exit_status(
                fail(&error, r, "%s; \"sudo agbpf status\" shows what is in force", error.text),
                &error);
        status = status_without_daemon(r == -ETIMEDOUT);
    } else if (r < 0) {
        return exit_status(r, &error);
    }
    add_artifact_policies(status);
    (options->values[OPT_JSON] ? print_json_line : print_status)(status);
    return json_optional(status, "problem") || json_optional(status, "artifact_policy_problem")
               ? EXIT_FINDING
               : 0;
}

static int check_programs(struct error *error)
{
    return pins_exist() ? canary_check(error) : try_loading(error);
}

static int check_configuration(struct error *error)
{
    CLEANUP(config_done) struct config config = {};
    CLEANUP(trust_done) struct trust_policy trust = {};

    return config_load(&config, error) ?: trust_load(&trust, error);
}

static bool add_check(json_t *checks, const char *name, int result, const struct error *error)
{
    (void)json_array_append_new(checks,
                                json_pack("{ss sb so*}", "name", name, "ok", result >= 0, "problem",
                                          result < 0 ? json_lossless(error->text) : NULL));
    return result >= 0;
}

static int check_landlock(struct error *error)
{
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0)
        return 0;
    return fail(error, negative_errno(),
                "it is not available (%m), so only their modes keep files from agbpf's own helper "
                "processes; add landlock to the kernel's lsm= list");
}

static int check_gateway(struct error *error)
{
    auto_arena struct arena arena = {};
    auto_free char *own = read_link_at(AT_FDCWD, "/proc/self/exe");
    const char *path =
        arena_printf(&arena, "%s/" GATEWAY_PROGRAM, own ? folder_of(&arena, own) : "");

    if (access(path, X_OK) == 0)
        return 0;
    return fail(error, negative_errno(),
                "cannot run %s (%m), which credentials and rules on requests or models need; "
                "install it beside agbpf",
                path);
}

/* A host can enforce without these. */
static void add_warnings(json_t *checks)
{
    static const struct requirement wanted[] = {{"landlock", check_landlock},
                                                {"gateway", check_gateway}};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        append_item(checks,
                    json_pack("{ss sb so*}", "name", wanted[i].name, "ok", true, "warning",
                              wanted[i].check(&error) < 0 ? json_lossless(error.text) : NULL));
}

enum finding {
    HOST_ABLE,
    HOST_UNABLE,
    HOST_UNKNOWN
};

static enum finding check_as_root(json_t *checks)
{
    struct error error;
    bool ok = true;

    for (const struct requirement *requirement = host_requirements; requirement->name;
         requirement++)
        ok &= add_check(checks, requirement->name, requirement->check(&error), &error);
    ok &= add_check(checks, "configuration", check_configuration(&error), &error);
    return ok && add_check(checks, "programs", check_programs(&error), &error) ? HOST_ABLE
                                                                               : HOST_UNABLE;
}

/* Anyone else needs only a daemon that enforces. A check that they may not make says nothing about
 * the host. */
static enum finding check_as_user(json_t *checks)
{
    json_auto_t *status = NULL;
    struct error error;
    int r = ask_status(&status, &error);
    bool ok = true;

    if (r == 0 && !json_flag(status, "enforcing"))
        r = fail(&error, -EIO, "%s", json_text(status, "problem"));
    if (add_check(checks, "daemon", r, &error) || status)
        return r == 0 ? HOST_ABLE : HOST_UNABLE;
    for (const struct requirement *requirement = host_requirements; requirement->name;
         requirement++)
        if ((r = requirement->check(&error)) != -EPERM && r != -EACCES)
            ok &= add_check(checks, requirement->name, r, &error);
    return ok ? HOST_UNKNOWN : HOST_UNABLE;
}

int do_doctor(const struct options *options)
{
    static const char *const conclusions[] = {
        [HOST_ABLE] = "This host can enforce.\n",
        [HOST_UNABLE] = "This host cannot enforce.\n",
        [HOST_UNKNOWN] =
            "Only root can check the rest of what this host needs: sudo agbpf doctor\n"};
    json_auto_t *checks = json_array();
    const enum finding finding = (geteuid() == 0 ? check_as_root : check_as_user)(checks);
    const bool ok = finding == HOST_ABLE;
    json_auto_t *report = json_pack("{sb sO}", "ok", ok, "checks", checks);
    auto_buf struct buf out = {};

    add_warnings(checks);
    json_foreach_item(check, checks) {
        const char *text = json_optional(check, "problem") ?: json_optional(check, "warning");

        buf_printf(&out,
                   !text                    ? "ok      %s"
                   : json_flag(check, "ok") ? "warning %s: "
                                            : "FAILED  %s: ",
                   json_text(check, "name"));
        put_display_line(&out, "", text ?: "");
    }
    buf_puts(&out, conclusions[finding]);
    if (!ok) {
        put_vm_offer(&out, options);
        buf_puts(&out, ".\n");
    }
    if (options->values[OPT_JSON])
        print_json_line(report);
    else
        print_buf(stdout, &out);
    return ok ? 0 : EXIT_UNABLE;
}
