// SPDX-License-Identifier: Apache-2.0
/* Fitting the programs to the hooks that a kernel has. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct bpf_object;
struct btf;

/* For errors that an old kernel may cause. */
#ifdef __aarch64__
#define OLDEST_KERNEL "Linux 6.4 or later on arm64"
#else
#define OLDEST_KERNEL "Linux 6.1.76 or later"
#endif

/* Turns off the programs whose hooks KERNEL may lack, and does. Fails if it lacks any other, or if
 * a hook's arguments are not those that its program reads. */
int fit_hooks(struct bpf_object *object, const struct btf *kernel, struct error *error);

/* Calls VISIT with each hook that the programs of this set do without. */
void visit_absent_hooks(u32 set, void (*visit)(const char *hook, void *data), void *data);
