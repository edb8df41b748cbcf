// SPDX-License-Identifier: Apache-2.0
#include "daemon/control/metrics.h"

#include "base/socket.h"
#include "base/time.h"
#include "daemon/agents/accounts.h"
#include "daemon/agents/log_limit.h"
#include "daemon/control/health.h"
#include "daemon/core/client.h"
#include "daemon/core/core.h"
#include "daemon/core/service.h"
#include "daemon/pods/cluster.h"
#include "export/monitor.h"
#include "export/position.h"
#include "policy/lang/model.h"

#include <netdb.h>

/* Anyone who can reach the address may ask, and a check starts a process. */
#define HEALTH_LASTS_NS NSEC_PER_SEC

static struct service service;

static void put_family(struct buf *out, const char *name, const char *help)
{
    buf_printf(out, "# HELP agbpf_%s %s\n# TYPE agbpf_%s %s\n", name, help, name,
               ends_with(name, "_total") ? "counter" : "gauge");
}

static void put_single(struct buf *out, const char *name, const char *help, u64 value)
{
    put_family(out, name, help);
    buf_printf(out, "agbpf_%s %llu\n", name, value);
}

static void put_decisions(struct buf *out, const struct counts *counts)
{
    put_family(out, "decisions_total", "Decisions that were recorded.");
    for (int op = 0; op < OP_COUNT; op++)
        for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
            buf_printf(out, "agbpf_decisions_total{op=\"%s\",verdict=\"%s\"} %llu\n", op_names[op],
                       verdict_names[verdict], counts->decisions[op][verdict]);
    put_family(out, "answers_total", "Calls that waited, by how that ended.");
    buf_printf(
        out,
        "agbpf_answers_total{verdict=\"allow\"} %llu\nagbpf_answers_total{verdict=\"deny\"} %llu\n",
        counts->answers[true], counts->answers[false]);
    put_single(out, "lost_events_total", "Events that the log states as lost.", counts->lost);
    put_single(out, "repinnings_total", "Times that someone removed pins.", counts->repinnings);
}

/* No name of an agent or export has a character that a label would need escaped. */
static void put_agents(struct buf *out)
{
    u64 count = 0;

    put_family(out, "agent_refusals_total", "Calls that were refused, leaving out quiet rules.");
    list_foreach(agent, &attached) {
        buf_printf(out, "agbpf_agent_refusals_total{agent=\"%s\"} %llu\n", agent->spec.name,
                   agent->refused);
        count++;
    }
    put_family(out, "agent_waiting_calls", "Calls that wait for an answer.");
    list_foreach(agent, &attached)
        buf_printf(out, "agbpf_agent_waiting_calls{agent=\"%s\"} %zu\n", agent->spec.name,
                   agent->waiting);
    put_family(out, "agent_over_share_events_total",
               "Events that were over its share of the log, and only counted.");
    list_foreach(agent, &attached)
        buf_printf(out, "agbpf_agent_over_share_events_total{agent=\"%s\"} %llu\n",
                   agent->spec.name, account_of(agent)->left_out);
    put_family(out, "agent_paused", "Whether it waits for room in the log.");
    list_foreach(agent, &attached)
        buf_printf(out, "agbpf_agent_paused{agent=\"%s\"} %d\n", agent->spec.name,
                   account_of(agent)->is_paused);
    put_single(out, "agents", "Agents that are attached.", count);
}

static void put_exports(struct buf *out, u64 last)
{
    auto_buf struct buf left_out = {};

    put_family(out, "export_pending_records", "Records that a collector has not confirmed.");
    put_family(&left_out, "export_left_out_records_total",
               "Records that a collector refused in every form.");
    vec_foreach(export, &core.config.exports) {
        struct export_position position = {};

        (void)position_load(export->name, &position, &(struct error){});
        buf_printf(out, "agbpf_export_pending_records{export=\"%s\"} %llu\n", export->name,
                   position.confirmed.seq <= last ? last - position.confirmed.seq : last);
        buf_printf(&left_out, "agbpf_export_left_out_records_total{export=\"%s\"} %llu\n",
                   export->name, position.left_out);
    }
    buf_puts(out, buf_text(&left_out));
}

static void put_log(struct buf *out)
{
    const u64 last = core.log.next.seq - 1;

    put_single(out, "log_sequence", "The seq of the last record.", last);
    put_single(out, "log_signed_sequence", "The seq of the last checkpoint.", core.log.signed_seq);
    put_single(out, "log_unwritten_bytes", "Records that wait in memory for the disk.",
               core.log.unwritten.size);
    put_single(out, "log_limit_bytes", "The most that its segments may take; 0 for no limit.",
               log_limit_in_force().max_bytes);
    put_single(out, "log_recent_bytes", "What is too recent to be removed for room.",
               log_limit_recent_bytes());
    put_single(out, "ring_used_bytes", "Events that wait in the kernel.",
               *core.ring.producer - *core.ring.consumer);
    put_exports(out, last);
}

/* `enforcing`, perhaps `problem`, and `metrics` in Prometheus's text format. */
static json_t *metrics_to_json(void)
{
    static struct error problem;
    static bool enforcing, healthy;
    static u64 checked_ns;
    auto_buf struct buf out = {};

    if (boot_ns() > checked_ns + HEALTH_LASTS_NS) {
        healthy = health_check(&enforcing, &problem) == 0;
        checked_ns = boot_ns();
    }
    put_family(&out, "build_info", "The daemon's version.");
    buf_puts(&out, "agbpf_build_info{version=\"" AGBPF_VERSION "\"} 1\n");
    put_single(&out, "enforcing", "Whether a canary was just denied.", enforcing);
    put_single(&out, "healthy", "Whether agbpf status names no problem.", healthy);
    put_decisions(&out, &core.counts);
    put_agents(&out);
    put_log(&out);
    return json_pack("{sb so* ss}", "enforcing", enforcing, "problem",
                     healthy ? NULL : json_lossless(problem.text), "metrics", buf_text(&out));
}

/* Whatever the child sends, it is told the metrics. */
static void serve_monitor(struct client *client, const char *line)
{
    client_send(client, metrics_to_json());
}

static int start_monitor(void)
{
    static const struct client_role role = {.serve = serve_monitor};
    auto_close int listener = listen_at(core.config.metrics_address);
    struct client *monitor = NULL;

    if (listener < 0)
        return listener;

    /* Every pod can reach a pod's port, and the metrics name pods and count their refusals. */
    const char *token = core.config.metrics_token;
    (void)child_start(
        &(struct child_plan){&monitor_job, "serving metrics",
                             .json = json_pack("{sb so*}", "open", !token && !cluster, "token",
                                               token ? json_lossless(token) : NULL),
                             .handed = {{"listener", listener}}, .owner = &service.child,
                             .role = &role, .ret_client = &monitor});
    if (!monitor)
        return -ENOMEM;
    monitor->line_limit = 0;
    return 0;
}

void metrics_tick(void)
{
    if (!core.config.metrics_address || !service_is_due(&service))
        return;

    const int r = start_monitor();
    if (r < 0)
        error_format(&service.problem, r, "cannot listen on the address for metrics: %m");
    service_note_state(&service, r < 0);
}

void metrics_stop(void)
{
    child_end(&service.child, 0);
    service = (struct service){};
}

int metrics_check(struct error *error)
{
    return service.failing ? fail(error, -EIO, "%s", service.problem.text) : 0;
}
