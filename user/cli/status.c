// SPDX-License-Identifier: Apache-2.0
/* `status` and `doctor`. */
#include "artifact/trust.h"
#include "base/places.h"
#include "base/text.h"
#include "cli/connection.h"
#include "cli/verbs.h"
#include "daemon/store.h"
#include "kernel/canary.h"
#include "kernel/load.h"
#include "kernel/pins.h"
#include "kernel/probe.h"

static void list_saved(void *agents, const char *file, const json_t *saved,
                       const struct error *problem)
{
    if (saved)
        (void)json_array_append_new(agents, json_pack("{ss ss}", "name", json_text(saved, "name"),
                                                      "cgroup", json_text(saved, "cgroup")));
}

/* Pins enforce with no daemon, and a canary can tell whether they do. */
static json_t *status_without_daemon(void)
{
    struct error error = {"nothing is loaded"};
    const bool enforcing =
        kernel_is_loaded() && probe_host(&error) == 0 && canary_check(&error) == 0;
    auto_close int store = enforcing ? store_open(&error) : -ENOENT;
    json_t *agents = json_array();

    if (store >= 0)
        store_visit(store, list_saved, agents);
    return json_pack(
        "{sb so sn so}", "enforcing", enforcing, "problem",
        json_lossless(
            enforcing ? "no daemon is running, so asks are denied and records wait in the kernel"
                      : error.text),
        "daemon", "agents", agents);
}

static void put_kernel(struct buf *out, const json_t *kernel)
{
    json_t *hook;
    size_t i;

    buf_puts(out, "kernel:    ");
    put_display(out, json_text(kernel, "release"));
    json_array_foreach(json_object_get(kernel, "absent_hooks"), i, hook)
        buf_printf(out, "%s %s", i ? "," : "; hooks that it lacks and does not need:",
                   json_string_value(hook) ?: "");
    buf_putc(out, '\n');
    if (!json_flag(kernel, "sequence_locks"))
        buf_puts(out, "           opens are slower, since /proc/kallsyms hides rename_lock "
                      "(kptr_restrict=2, or no CONFIG_KALLSYMS_ALL)\n");
}

/* The list is null where this user cannot know it. */
static void add_artifact_policies(json_t *status)
{
    CLEANUP(trust_done) struct trust_policy trust;
    struct error error;
    const int r = trust_load(&trust, &error);
    json_t *files = r < 0 || trust.is_partial ? json_null() : json_array();

    vec_foreach(file, &trust.files)
        (void)json_array_append_new(files, json_lossless(*file));
    (void)json_object_update_new(status, json_pack("{so so*}", "artifact_policies", files,
                                                   "artifact_policy_problem",
                                                   r < 0 ? json_lossless(error.text) : NULL));
}

static void put_artifact_policies(struct buf *out, const json_t *status)
{
    const json_t *files = json_object_get(status, "artifact_policies");
    const char *problem = json_optional(status, "artifact_policy_problem");
    json_t *file;
    size_t i;

    buf_puts(out, "accepts:   ");
    if (problem)
        put_display(out, streq(problem, json_text(status, "problem")) ? "no policy" : problem);
    else if (json_is_null(files))
        buf_printf(out, "unknown, since only root can read all of %s", place(PLACE_CONFIG));
    else if (!json_array_size(files))
        buf_printf(out, "any policy, since there is no ArtifactPolicy in %s", place(PLACE_CONFIG));
    json_array_foreach(files, i, file) {
        buf_puts(out, i ? " and " : "policies that pass the ArtifactPolicy in ");
        put_display(out, json_string_value(file));
    }
    buf_putc(out, '\n');
}

static void print_status(const json_t *status)
{
    const json_t *daemon = json_object_get(status, "daemon");
    auto_buf struct buf out = {};
    json_t *agent;
    size_t i;

    buf_printf(&out, "enforcing: %s\n", json_flag(status, "enforcing") ? "yes" : "no");
    if (*json_text(status, "problem")) {
        buf_puts(&out, "problem:   ");
        put_display(&out, json_text(status, "problem"));
        buf_putc(&out, '\n');
    }
    if (json_is_object(daemon))
        buf_printf(&out, "daemon:    pid %llu, version %s\n", json_count(daemon, "pid"),
                   json_text(daemon, "version"));
    if (json_object_get(status, "kernel"))
        put_kernel(&out, json_object_get(status, "kernel"));
    put_artifact_policies(&out, status);
    buf_printf(&out, "agents:    %zu\n", json_array_size(json_object_get(status, "agents")));
    json_array_foreach(json_object_get(status, "agents"), i, agent) {
        buf_printf(&out, "  %s  ", json_text(agent, "name"));
        put_display(&out, json_text(agent, "cgroup"));
        if (json_object_get(agent, "mode"))
            buf_printf(&out, "  %s %s (%.12s), %llu refused, %llu waiting",
                       json_text(agent, "mode"), json_text(agent, "policy_name"),
                       json_text(agent, "policy"), json_count(agent, "refused"),
                       json_count(agent, "waiting"));
        for (size_t n = 0; n < json_array_size(json_object_get(agent, "marks")); n++)
            buf_printf(&out, "%s %s", n ? "," : ", marked",
                       json_string_value(json_array_get(json_object_get(agent, "marks"), n)) ?: "");
        buf_putc(&out, '\n');
    }
    print_buf(stdout, &out);
}

static int ask_status(json_t **ret, struct error *error)
{
    auto_connection struct connection connection = NO_CONNECTION;

    return connect_to(&connection, CONTROL_SOCKET, error)
               ?: ask_daemon(&connection, json_pack("{ss}", "do", "status"), ret, error);
}

int do_status(const struct options *options)
{
    json_auto_t *status = NULL;
    struct error error;
    const int r = ask_status(&status, &error);

    if (r == -ECONNREFUSED && geteuid() == 0)
        status = status_without_daemon();
    else if (r < 0)
        return exit_status(r, &error);
    add_artifact_policies(status);
    (options->values[OPT_JSON] ? print_json_line : print_status)(status);
    return 0;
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

static bool run_checks(json_t *checks)
{
    json_auto_t *status = NULL;
    struct error error;
    bool ok = true;

    /* A member of the groups needs only a daemon that enforces. */
    if (geteuid() != 0 && ask_status(&status, &error) == 0)
        return add_check(checks, "daemon",
                         json_flag(status, "enforcing")
                             ? 0
                             : fail(&error, -EIO, "%s", json_text(status, "problem")),
                         &error);
    for (const struct requirement *requirement = host_requirements; requirement->name;
         requirement++)
        ok &= add_check(checks, requirement->name, requirement->check(&error), &error);
    ok &= add_check(checks, "configuration", check_configuration(&error), &error);
    return ok && add_check(checks, "programs", check_programs(&error), &error);
}

int do_doctor(const struct options *options)
{
    json_auto_t *checks = json_array();
    const bool ok = run_checks(checks);
    json_auto_t *report = json_pack("{sb sO}", "ok", ok, "checks", checks);
    auto_buf struct buf out = {};
    json_t *check;
    size_t i;

    json_array_foreach(checks, i, check) {
        buf_printf(
            &out, json_flag(check, "ok") ? "ok      %s" : "FAILED  %s: ", json_text(check, "name"));
        put_display(&out, json_text(check, "problem"));
        buf_putc(&out, '\n');
    }
    buf_puts(&out, ok ? "This host can enforce.\n" : "This host cannot enforce.\n");
    if (options->values[OPT_JSON])
        print_json_line(report);
    else
        print_buf(stdout, &out);
    return ok ? 0 : EXIT_UNABLE;
}
