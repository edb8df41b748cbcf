// SPDX-License-Identifier: Apache-2.0
#include "kernel/coverage.h"

#include "base/failpoint.h"
#include "base/text.h"
#include "kernel/bindings.h"
#include "kernel/cgroup.h"
#include "kernel/pins.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/stat.h>

#define INGRESS_PROGRAM "on_ingress"

/* The link on this process's own cgroup. */
static int own_link = -EBADF;
static u64 own_cgroup;

/* Attaches the program of LINK once more. Returns the new link. */
static int copy_link(int link, int cgroup)
{
    struct bpf_link_info info = {};
    const int r = link < 0 ? link : bpf_obj_get_info_by_fd(link, &info, &(u32){sizeof(info)});
    auto_close int program = r < 0 ? r : bpf_prog_get_fd_by_id(info.prog_id);

    if (program < 0 || cgroup < 0)
        return program < 0 ? program : cgroup;
    return bpf_link_create(program, cgroup, info.cgroup.attach_type, NULL);
}

/* A child may still have a copy of the descriptor, so closing it is not enough. The pin goes first,
 * since one of a detached link would pass for a program that is in place. */
static int drop_link(struct buf *held, const struct held_pin *pin)
{
    auto_close int link = or_errno(fcntl(pin->fd, F_DUPFD_CLOEXEC, 0));
    const int r = link < 0 ? link : pins_drop(held, pin->name);

    failpoint("dropping");
    return r ?: bpf_link_detach(link);
}

/* For a moment the program is in both places, and one that runs twice decides the same. */
static int move_link(struct buf *held, struct held_pin old, const char *program, int cgroup,
                     const char *prefix)
{
    char name[sizeof(old.name)];

    (void)snprintf(name, sizeof(name), "%s%s", prefix, program);
    if (!pins_find(held, 0, name)) {
        const int link = copy_link(old.fd, cgroup);
        const int r = link < 0 ? link : pins_add(held, name, link);

        if (r < 0)
            return r;
    }
    failpoint("moving");
    return drop_link(held, &old);
}

static const struct held_pin *find_link(const struct buf *held, bool on_slice)
{
    buf_foreach(struct held_pin, pin, held)
        if (!pin->set && after_prefix(pin->name, LINK_PREFIX) &&
            !after_prefix(pin->name, SLICE_LINK_PREFIX) == !on_slice)
            return pin;
    return NULL;
}

static int move_links(struct kernel *kernel, int cgroup, bool to_slice)
{
    const char *from = to_slice ? LINK_PREFIX : SLICE_LINK_PREFIX,
               *to = to_slice ? SLICE_LINK_PREFIX : LINK_PREFIX;
    int r = pins_hold(&kernel->pins, kernel->control->programs);

    for (const struct held_pin *pin; r == 0 && (pin = find_link(&kernel->pins, !to_slice));) {
        const struct held_pin old = *pin;

        r = move_link(&kernel->pins, old, after_prefix(old.name, from), cgroup, to);
    }
    (void)pins_hold(&kernel->pins, kernel->control->programs);
    return r;
}

bool coverage_is_narrow(const struct kernel *kernel)
{
    return kernel->coverage && kernel->coverage->cgroup;
}

int coverage_widen(struct kernel *kernel, struct error *error)
{
    if (!coverage_is_narrow(kernel))
        return 0;

    auto_close int root = cgroup_open("/");
    const int r = move_links(kernel, root, false);
    if (r < 0)
        return fail(error, r, "cannot attach the packet programs to the root cgroup: %m");
    __atomic_store_n(&kernel->coverage->cgroup, 0, __ATOMIC_SEQ_CST);
    close_fd(&own_link);
    return 0;
}

int coverage_take_over(struct kernel *kernel, struct error *error)
{
    kernel->coverage = map_into_memory(0, MAP_PREFIX, "coverage", sizeof(struct coverage));
    return coverage_widen(kernel, error);
}

/* The hooks are told first, so that they never count on more than is there. A program that cannot
 * be moved stays on the root, which costs only time. */
static void narrow(struct kernel *kernel)
{
    auto_close int slice = cgroup_make(RUN_SLICE);
    struct stat status;

    if (fstat(slice, &status) < 0)
        return;
    kernel->coverage->asked_ns = 0;
    kernel->coverage->level = kernel->agents[CANARY_INDEX].level; /* which lies beside it */
    __atomic_store_n(&kernel->coverage->cgroup, status.st_ino, __ATOMIC_SEQ_CST);
    (void)move_links(kernel, slice, true);
}

int coverage_review(struct kernel *kernel, struct error *error)
{
    const struct coverage *coverage = kernel->coverage;

    if (coverage_is_narrow(kernel) && !coverage->asked_ns &&
        coverage->cgroup == cgroup_id(RUN_SLICE))
        return 0;

    const int r = coverage_widen(kernel, error);
    /* Another build's hooks may not check whether a socket is covered. */
    if (r == 0 && !kernel->upgrade_failure.text[0] && !binds_any_agent(kernel))
        narrow(kernel);
    return r;
}

int coverage_add_own(struct kernel *kernel, struct error *error)
{
    auto_free char *own = coverage_is_narrow(kernel) ? cgroup_of(getpid()) : NULL;
    const struct held_pin *ingress = pins_find(&kernel->pins, 0, SLICE_LINK_PREFIX INGRESS_PROGRAM);

    if (!own || !ingress || streq(own, "/"))
        return coverage_widen(kernel, error);
    if (own_link < 0) {
        auto_close int cgroup = cgroup_open(own);

        own_link = copy_link(ingress->fd, cgroup);
        own_cgroup = cgroup_id(own);
    }
    /* If someone has moved this process, it has sockets in two cgroups. */
    return own_link >= 0 && own_cgroup == cgroup_id(own) ? 0 : coverage_widen(kernel, error);
}
