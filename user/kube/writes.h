// SPDX-License-Identifier: Apache-2.0
/* The little that agbpf writes to the API server. Both give up root, and return an exit status. */
#pragma once

#define EVENT_HELPER_VERB "event-helper"
#define UNINSTALL_HELPER_VERB "uninstall-helper"

/* Posts a warning. Stdin has JSON with its `involvedObject`, `reason` and `message`. */
int run_event_helper(void);
/* For the chart's hook: annotates each of agbpf's pods in this namespace; see objects.h. */
int run_uninstall_helper(void);
