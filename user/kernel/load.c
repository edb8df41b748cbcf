// SPDX-License-Identifier: Apache-2.0
#include "kernel/load.h"

#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/text.h"
#include "kernel/cgroup.h"

#include <agbpf.skel.h>
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define MAP_PREFIX "map_"
#define LINK_PREFIX "link_"

static char first_warning[256];

static int __attribute__((format(printf, 2, 0))) take_message(enum libbpf_print_level level,
                                                              const char *format, va_list arguments)
{
    if (level == LIBBPF_WARN && getenv("AGBPF_DEBUG"))
        return vfprintf(stderr, format, arguments);
    if (level == LIBBPF_WARN && !first_warning[0]) {
        (void)vsnprintf(first_warning, sizeof(first_warning), format, arguments);
        first_warning[strcspn(first_warning, "\n")] = '\0';
    }
    return 0;
}

static void destroy_skeleton(struct agbpf_bpf **skeleton)
{
    agbpf_bpf__destroy(*skeleton);
}

/* A program whose section starts with "?" is for a hook that only some kernels have. */
static void enable_optional_hooks(struct bpf_object *object)
{
    struct btf *types = btf__load_vmlinux_btf();
    struct bpf_program *program;

    bpf_object__for_each_program(program, object) {
        char hook[128];

        if (bpf_program__autoload(program))
            continue;
        (void)snprintf(hook, sizeof(hook), "bpf_lsm_%s",
                       strchr(bpf_program__section_name(program), '/') + 1);
        (void)bpf_program__set_autoload(
            program, !types || btf__find_by_name_kind(types, hook, BTF_KIND_FUNC) > 0);
    }
    btf__free(types);
}

static int load(struct agbpf_bpf **ret, struct error *error)
{
    first_warning[0] = '\0';
    (void)libbpf_set_print(take_message);
    *ret = agbpf_bpf__open();
    if (!*ret)
        return fail(error, negative_errno(), "cannot open the BPF object: %m");
    enable_optional_hooks((*ret)->obj);

    const int r = agbpf_bpf__load(*ret);
    if (r < 0)
        return fail(
            error, r,
            "the kernel refused the BPF programs (%m; %s); agbpf needs Linux 6.1.76 or later that "
            "may load LSM programs, and AGBPF_DEBUG=1 shows more",
            first_warning);
    return 0;
}

int try_loading(struct error *error)
{
    CLEANUP(destroy_skeleton) struct agbpf_bpf *skeleton = NULL;

    return load(&skeleton, error);
}

static const char *pin_path(char path[static PATH_MAX], const char *prefix, const char *name)
{
    (void)snprintf(path, PATH_MAX, "%s/%s%s", place(PLACE_PINS), prefix, name);
    return path;
}

static int attach_and_pin(const struct bpf_program *program, int root, struct error *error)
{
    const bool on_cgroup = after_prefix(bpf_program__section_name(program), "cgroup");
    struct bpf_link *link =
        on_cgroup ? bpf_program__attach_cgroup(program, root) : bpf_program__attach(program);
    char path[PATH_MAX];
    const int r = link
                      ? bpf_link__pin(link, pin_path(path, LINK_PREFIX, bpf_program__name(program)))
                      : negative_errno();

    (void)bpf_link__destroy(link);
    if (r < 0)
        return fail(error, r, "cannot attach to %s: %m", bpf_program__section_name(program));
    return 0;
}

static int pin_all(const struct bpf_object *object, struct error *error)
{
    auto_close int root = cgroup_open("/"), dir = open_made_directory(place(PLACE_PINS), 0700);
    struct bpf_program *program;
    struct bpf_map *map;
    char path[PATH_MAX];

    if (dir < 0)
        return fail(error, dir, "cannot make %s: %m", place(PLACE_PINS));
    bpf_object__for_each_map(map, object) {
        const int r = bpf_map__is_internal(map)
                          ? 0
                          : bpf_map__pin(map, pin_path(path, MAP_PREFIX, bpf_map__name(map)));

        if (r < 0)
            return fail(error, r, "cannot pin %s: %m", path);
    }
    bpf_object__for_each_program(program, object) {
        const int r = bpf_program__autoload(program) ? attach_and_pin(program, root, error) : 0;

        if (r < 0)
            return r;
    }
    return 0;
}

static int load_and_pin_here(struct error *error)
{
    CLEANUP(destroy_skeleton) struct agbpf_bpf *skeleton = NULL;
    const int r = load(&skeleton, error);

    return r < 0 ? r : pin_all(skeleton->obj, error);
}

/* Loading takes several times the memory that the daemon needs afterwards, so a child does it. */
int load_and_pin(struct error *error)
{
    struct error *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const pid_t child = shared == MAP_FAILED ? -1 : fork();

    if (child == 0)
        _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || load_and_pin_here(shared) < 0);

    const int status = child < 0 ? negative_errno() : wait_for_child(child);
    if (status)
        error_format(error, 0, "%s",
                     status > 0 && shared->text[0]
                         ? shared->text
                         : "the process that loads the BPF programs died");
    (void)munmap(shared, sizeof(*shared));
    return status ? -EIO : 0;
}

bool pins_exist(void)
{
    char path[PATH_MAX];

    return access(pin_path(path, MAP_PREFIX, "control"), F_OK) == 0;
}

int open_pinned_map(const char *name)
{
    char path[PATH_MAX];

    return bpf_obj_get(pin_path(path, MAP_PREFIX, name));
}

static int remove_pins_of(int dir, const char *prefix)
{
    auto_closedir DIR *listing = list_directory(dir);

    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (after_prefix(entry->d_name, prefix) && unlinkat(dir, entry->d_name, 0) < 0)
            return negative_errno();
    return 0;
}

int remove_pins(struct error *error)
{
    auto_close int dir = open(place(PLACE_PINS), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (dir < 0 && errno == ENOENT)
        return 0;

    /* `control` goes first, so that what an interrupted removal leaves is never adopted. */
    static const char *const order[] = {MAP_PREFIX "control", LINK_PREFIX, MAP_PREFIX};
    int r = dir < 0 ? negative_errno() : 0;

    for (size_t i = 0; i < COUNT_OF(order) && r == 0; i++)
        r = remove_pins_of(dir, order[i]);
    if (r < 0)
        return fail(error, r, "cannot remove the pins in %s: %m", place(PLACE_PINS));
    (void)rmdir(place(PLACE_PINS));
    return 0;
}
