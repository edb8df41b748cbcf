// SPDX-License-Identifier: Apache-2.0
#include "daemon/lifecycle/exports.h"

#include "base/time.h"
#include "daemon/core/children.h"
#include "daemon/core/core.h"
#include "daemon/core/service.h"
#include "export/forward.h"
#include "export/position.h"

#include <signal.h>

#define REFUSAL_SHOWN_NS (300 * NSEC_PER_SEC)
#define LINGER_NS (3 * NSEC_PER_SEC)

static struct service services[MAX_EXPORTS];

static void start_export(struct service *service, const struct export *export)
{
    auto_buf struct buf name = {};

    buf_printf(&name, "the export %s", export->name);
    (void)child_start(&(struct child_plan){
        &forward_job, buf_text(&name), .json = export_to_json(export), .owner = &service->child});
}

static void watch_export(struct service *service, const struct export *export)
{
    struct export_position position = {};
    struct error error;
    const int r = position_load(export->name, &position, &error);
    const bool is_held_up = r < 0 || position.problem[0];
    const bool left_out = wall_ns() - position.refused_ns < REFUSAL_SHOWN_NS;

    if (is_held_up)
        error_format(&service->problem, 0, "the export %s is held up: %s", export->name,
                     r < 0 ? error.text : position.problem);
    else if (left_out)
        error_format(&service->problem, 0, "the export %s goes on, but left out %s", export->name,
                     position.refusal);
    service_note_state(service, is_held_up || left_out);
    if (r == 0 && service_is_due(service))
        start_export(service, export);
}

void exports_tick(void)
{
    for (size_t i = 0; i < core.config.exports.count; i++)
        watch_export(&services[i], &core.config.exports.items[i]);
}

void exports_stop(bool linger)
{
    const u64 deadline_ns = boot_ns() + LINGER_NS;

    for (size_t i = 0; i < MAX_EXPORTS; i++)
        child_signal(services[i].child, SIGTERM);
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        child_end(&services[i].child, linger ? deadline_ns : 0);
        services[i] = (struct service){};
    }
}

int exports_check(struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (services[i].failing)
            return fail(error, -EIO, "%s", services[i].problem.text);
    return 0;
}
