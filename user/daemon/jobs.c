// SPDX-License-Identifier: Apache-2.0
#include "daemon/daemon.h"

#include "artifact/admit.h"
#include "daemon/agents/dns_job.h"
#include "daemon/agents/stranded.h"
#include "daemon/control/history.h"
#include "daemon/core/config.h"
#include "daemon/core/users.h"
#include "daemon/events/notify.h"
#include "daemon/events/reviews.h"
#include "daemon/lifecycle/log_maintenance.h"
#include "daemon/mcp/server_process.h"
#include "export/forward.h"
#include "export/monitor.h"
#include "export/webhook.h"
#include "keeper/keeper.h"
#include "kube/census.h"
#include "kube/resolver.h"
#include "kube/watch.h"
#include "kube/writes.h"
#include "mcp/gate_job.h"
#include "policy/check/compile_job.h"
#include "policy/resolve/baseline.h"

#include "vm/guest.h"
#include <stddef.h>

const struct job *const jobs[] = {
    &admit_job,    &baseline_job,  &census_job,   &compile_job, &config_job,    &dns_check_job,
    &dns_read_job, &event_job,     &forward_job,  &gate_job,    &history_job,   &keeper_job,
    &monitor_job,  &notice_job,    &notifier_job, &pack_job,    &pods_job,      &policies_job,
    &release_job,  &resolve_job,   &review_job,   &server_job,  &uninstall_job, &user_job,
    &webhook_job,  &forwarder_job, &guest_job,    NULL};
