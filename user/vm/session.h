// SPDX-License-Identifier: Apache-2.0
/* The process that has one VM, from its shares to what is kept of its changes. */
#pragma once

#include "vm/command.h"
#include "vm/machine.h"
#include "vm/shares.h"

/* In the user's folder: */
#define RUNS_FOLDER "runs" /* with one for each VM, which is locked while that runs */
#define VM_LOG_FOLDER "log"
/* Of the run that ended last, as `why` would get them. */
#define LAST_REFUSALS_FILE "refusals.json"

struct vm_order {
    const struct checked_policy *checked;
    const struct private_view *view;
    const char *kernel; /* or NULL */
    const char *name;
    bool may_number;
    int door;
    struct command_streams streams;
};

/* It is written to READY, whole, once the sockets listen or the start has failed. */
struct vm_start {
    int result;
    char name[MAX_AGENT_NAME + 1];
    struct error error;
};

/* As the command's user, until SIGTERM. Returns an exit status, having said what went wrong. */
int keep_vm(struct vm_order *order, int ready);
/* Is the folder of that name in RUNS a running VM's? */
bool vm_is_running(int runs, const char *name);
