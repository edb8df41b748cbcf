// SPDX-License-Identifier: Apache-2.0
/* Where agbpf keeps things. An environment variable overrides each. */
#pragma once

#include "base/arena.h"

enum place {
    PLACE_CONFIG,
    PLACE_RUN,
    PLACE_STATE,
    PLACE_LOG,
    PLACE_PINS,
    PLACE_COUNT
};

/* These are beside agbpf itself. */
#define GATEWAY_PROGRAM "agbpf-gateway"
#define INSPECTOR_PROGRAM "agbpf-inspector"
#define UNPACKER_PROGRAM "agbpf-unpacker"
/* Where the inspector looks for ONNX Runtime first. */
#define RUNTIME_FOLDER "/opt/onnxruntime"
/* After PLACE_RUN, which no agent may read: the folder of what agents must trust. */
#define TRUST_SUFFIX "-trust"

/* Is set for the daemon in the guest of `run --vm`. */
#define VM_VARIABLE "AGBPF_IN_VM"

bool is_in_vm(void);
const char *place(enum place which);
/* Opens that folder in it, making it if need be. */
int open_in_place(enum place which, const char *name, mode_t mode);
/* For this process alone. */
void move_place(enum place which, const char *path);
/* Where a user who has this HOME keeps their own. */
const char *user_state_folder(struct arena *arena, const char *home);
