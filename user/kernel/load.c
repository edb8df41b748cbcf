// SPDX-License-Identifier: Apache-2.0
#include "kernel/load.h"

#include "base/failpoint.h"
#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/text.h"
#include "kernel/canary.h"
#include "kernel/cgroup.h"
#include "kernel/hooks.h"
#include "kernel/object.h"
#include "kernel/pins.h"
#include "kernel/restarts.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

/* The kernel's own errno, for a hook that it has no trampoline for. */
#define ENOTSUPP 524

/* A program that changes no verdict, and so can be attached on trial. */
#define HARMLESS_PROGRAM "on_inode_free"

static int explain_attach(int r, const struct bpf_program *program, struct error *error)
{
    if (r == -ENOTSUPP)
        return fail(
            error, -EOPNOTSUPP,
            "Linux %s cannot attach BPF programs to security hooks; agbpf needs " OLDEST_KERNEL
            ", built with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS",
            kernel_release());
    return fail(error, r, "Linux %s would not attach the BPF program %s to %s: %m",
                kernel_release(), bpf_program__name(program), bpf_program__section_name(program));
}

int try_loading(struct error *error)
{
    auto_object struct bpf_object *object = NULL;
    const int r = object_open(&object, false, error) ?: object_load(object, error);

    if (r < 0)
        return r;

    const struct bpf_program *program = bpf_object__find_program_by_name(object, HARMLESS_PROGRAM);
    struct bpf_link *link = bpf_program__attach(program);
    return link ? bpf_link__destroy(link) : explain_attach(negative_errno(), program, error);
}

static bool is_on_cgroup(const struct bpf_program *program)
{
    return after_prefix(bpf_program__section_name(program), "cgroup");
}

static int attach_and_pin(const struct bpf_program *program, const char *path)
{
    auto_close int root = cgroup_open("/");
    struct bpf_link *link = is_on_cgroup(program) ? bpf_program__attach_cgroup(program, root)
                                                  : bpf_program__attach(program);
    const int r = link ? bpf_link__pin(link, path) : negative_errno();

    (void)bpf_link__destroy(link);
    return r;
}

/* Set 0 stands for the packet programs, whose links the kernel can switch in one step. */
static int attach_programs(const struct bpf_object *object, u32 set, struct error *error)
{
    struct bpf_program *program;
    char path[PATH_MAX];

    bpf_object__for_each_program(program, object) {
        if (!is_attached_at_once(program) || is_on_cgroup(program) != !set)
            continue;

        auto_close int link =
            bpf_obj_get(pin_path(path, set, LINK_PREFIX, bpf_program__name(program)));
        const int r = link < 0 ? attach_and_pin(program, path)
                               : bpf_link_update(link, bpf_program__fd(program), NULL);
        if (r < 0)
            return explain_attach(r, program, error);
        failpoint(set ? "attaching" : "switching");
    }
    return 0;
}

/* Each prints nothing, and is run once to show the programs what is older than their hooks. */
static int run_iterator(const struct bpf_program *program)
{
    struct bpf_link *link = bpf_program__attach(program);
    auto_close int walk = link ? bpf_iter_create(bpf_link__fd(link)) : negative_errno();
    int r = walk;

    /* The kernel pauses with EAGAIN after each million objects. */
    while (walk >= 0 && (r = or_errno(read(walk, &(char){0}, 1))) == -EAGAIN) {
    }
    (void)bpf_link__destroy(link);
    return r;
}

static int run_once(const struct bpf_program *program)
{
    LIBBPF_OPTS(bpf_test_run_opts, options);

    if (bpf_program__type(program) == BPF_PROG_TYPE_SYSCALL)
        return bpf_prog_test_run_opts(bpf_program__fd(program), &options);
    return bpf_program__expected_attach_type(program) == BPF_TRACE_ITER ? run_iterator(program) : 0;
}

static int run_preparations(const struct bpf_object *object, struct error *error)
{
    struct bpf_program *program;
    int r;

    bpf_object__for_each_program(program, object)
        if ((r = run_once(program)) < 0)
            return explain_attach(r, program, error);
    return 0;
}

static int pin_restart_program(const struct bpf_object *object, u32 set, struct error *error)
{
    struct bpf_program *program = bpf_object__find_program_by_name(object, RESTART_PROGRAM);
    char path[PATH_MAX];
    const int r = bpf_program__pin(program, pin_path(path, set, PROGRAM_PREFIX, RESTART_PROGRAM))
                      ?: guard_restarts(set);

    return r < 0 ? explain_attach(r, program, error) : 0;
}

static struct role *role_of(u32 set)
{
    return map_into_memory(set, "", ROLE_PIN, sizeof(struct role));
}

static int start_set(struct bpf_object **ret, struct role role, struct error *error)
{
    char path[PATH_MAX];
    auto_close int shared = open_made_directory(place(PLACE_PINS), 0700);
    auto_close int own = open_made_directory(pin_path(path, role.number, "", ""), 0700);
    int r = own < 0 ? fail(error, own, "cannot make %s: %m", path)
                    : object_open(ret, true, error) ?: object_load(*ret, error);

    if (r < 0)
        return r;
    failpoint("loaded");

    struct bpf_map *map = bpf_object__find_map_by_name(*ret, PINNED_SECTION ROLE_PIN);
    r = bpf_map_update_elem(bpf_map__fd(map), &(u32){0}, &role, BPF_ANY)
            ?: bpf_map__pin(map, pin_path(path, role.number, "", ROLE_PIN));
    if (r < 0)
        return fail(error, r, "cannot pin %s: %m", path);
    if ((r = attach_programs(*ret, role.number, error)) < 0)
        return r;
    return pin_restart_program(*ret, role.number, error) ?: run_preparations(*ret, error);
}

bool programs_are_current(const struct control *control)
{
    char digest[SHA256_HEX + 1];

    object_digest(digest);
    return memcmp(control->build, digest, sizeof(control->build)) == 0 &&
           count_pins(control->programs) == control->pins;
}

struct role *settle_succession(const struct control *control)
{
    struct role *role = role_of(control->programs);

    if (role && role->state == ROLE_TRIAL)
        __atomic_store_n(&role->state, ROLE_TAKING, __ATOMIC_SEQ_CST);
    failpoint("taking");
    (void)remove_other_sets(control->programs);
    return role;
}

static bool is_shared_with(const char *pin, const void *object)
{
    const char *name = after_prefix(pin, MAP_PREFIX);

    if (!name)
        return bpf_object__find_program_by_name(object, after_prefix(pin, LINK_PREFIX) ?: "");

    struct bpf_map *map;
    bpf_object__for_each_map(map, object)
        if (streq(shared_name(map) ?: "", name))
            return true;
    return false;
}

/* From the store to `programs` on, the succession can only be finished. */
static int take_over(const struct bpf_object *object, struct control *control, u32 number,
                     struct error *error)
{
    char digest[SHA256_HEX + 1];

    control->build[0] = '\0';
    __atomic_store_n(&control->programs, number, __ATOMIC_SEQ_CST);
    failpoint("committed");
    (void)settle_succession(control);

    const int r = attach_programs(object, 0, error);
    if (r < 0)
        return r;
    (void)remove_pins_but(0, is_shared_with, object);
    object_digest(digest);
    control->pins = count_pins(number);
    memcpy(control->build, digest, sizeof(control->build));
    return 0;
}

static int load_here(struct control *control, u32 number, struct error *error)
{
    auto_object struct bpf_object *object = NULL;
    struct role *old = control ? role_of(control->programs) : NULL;
    int r = start_set(&object, (struct role){control ? ROLE_TRIAL : ROLE_SOLE, number}, error);

    if (r < 0)
        return r;
    if (old)
        __atomic_store_n(&old->state, ROLE_YIELDING, __ATOMIC_SEQ_CST);
    failpoint("attached");
    if (control && (r = canary_check(error)) < 0)
        return r;
    control = control ?: map_into_memory(0, MAP_PREFIX, "control", sizeof(*control));
    return control ? take_over(object, control, number, error)
                   : fail(error, -EIO, "cannot open the pins in %s", place(PLACE_PINS));
}

/* Loading takes several times the memory that the daemon needs afterwards, so a child does it. */
int load_successor(struct control *control, u32 number, struct error *error)
{
    struct error *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const pid_t parent = getpid(), child = shared == MAP_FAILED ? -1 : fork();

    if (child == 0)
        _exit(die_with_parent(parent) < 0 || load_here(control, number, shared) < 0);

    const int status = child < 0 ? negative_errno() : wait_for_child(child);
    if (status)
        error_format(error, 0, "%s",
                     status > 0 && shared->text[0]
                         ? shared->text
                         : "the process that loads the BPF programs died");
    (void)munmap(shared, sizeof(*shared));
    return status ? -EIO : 0;
}

int load_and_pin(struct error *error)
{
    return load_successor(NULL, FIRST_SET, error);
}
