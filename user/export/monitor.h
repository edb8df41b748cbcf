// SPDX-License-Identifier: Apache-2.0
/* The child that serves metrics and health over HTTP. Descriptor 3 listens. On descriptor 4 it
 * sends the daemon a newline, and gets a line from metrics_to_json().
 *
 * Stdin has JSON. Unless that is `open`, only who has its `token` is told more than a status code.
 */
#pragma once

#define MONITOR_HELPER_VERB "monitor-helper"

/* Gives up root first. Returns an exit status. */
int run_monitor_helper(void);
