// SPDX-License-Identifier: Apache-2.0
/* The BPF object that is built into agbpf, and getting it past the kernel's verifier. */
#pragma once

#include "base/error.h"
#include "base/sha256.h"

#include <bpf/libbpf.h>

/* In the state folder; it has what libbpf and the verifier said of the last load that failed. */
#define VERIFIER_LOG "verifier.log"

static inline void object_close(struct bpf_object **object)
{
    bpf_object__close(*object);
}

#define auto_object CLEANUP(object_close)

/* Fitted to this kernel's hooks. With PINNED, the maps that sets of programs share are those in the
 * pin folder, and are put there if they are new. */
int object_open(struct bpf_object **ret, bool pinned, struct error *error);
/* The error names the program that was refused, and where the verifier's log is. */
int object_load(struct bpf_object *object, struct error *error);

/* Not if this kernel lacks its hook, if it is only run, or if it may be attached later. */
bool is_attached_at_once(const struct bpf_program *program);
/* The name under which sets of programs share it, or NULL. */
const char *shared_name(const struct bpf_map *map);

const void *object_bytes(size_t *ret_size);
void object_digest(char ret[static SHA256_HEX + 1]);
