// SPDX-License-Identifier: Apache-2.0
#include "kernel/object.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/text.h"
#include "kernel/hooks.h"
#include "kernel/pins.h"
#include "kernel/restarts.h"

#include <agbpf/abi.h>
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/sysinfo.h>

EMBED(bpf_object_file, BPF_OBJECT);

/* libbpf's warnings since the object was opened. The verifier's log is one of them. */
static struct buf warnings;

static int __attribute__((format(printf, 2, 0))) take_message(enum libbpf_print_level level,
                                                              const char *format, va_list arguments)
{
    auto_free char *message = NULL;

    if (level == LIBBPF_WARN && vasprintf(&message, format, arguments) >= 0)
        buf_puts(&warnings, message);
    return 0;
}

const void *object_bytes(size_t *ret_size)
{
    *ret_size = bpf_object_file_end - bpf_object_file;
    return bpf_object_file;
}

void object_digest(char ret[static SHA256_HEX + 1])
{
    size_t size = 0;
    const void *bytes = object_bytes(&size);

    if (sha256_hex(bytes, size, ret) < 0)
        memset(ret, '?', (size_t)SHA256_HEX);
}

const char *shared_name(const struct bpf_map *map)
{
    const char *variable = after_prefix(bpf_map__name(map), PINNED_SECTION);

    if (variable)
        return streq(variable, ROLE_PIN) ? NULL : variable;
    return bpf_map__pin_path(map) ? bpf_map__name(map) : NULL;
}

/* libbpf would name it after its section. Another build finds its maps by their names in the
 * kernel. */
static int pin_variable(const struct bpf_map *variable, const char *path)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = bpf_map__map_flags(variable));
    auto_close int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, shared_name(variable), sizeof(u32),
                                        bpf_map__value_size(variable), 1, &options);

    return map < 0 ? map : bpf_obj_pin(map, path);
}

/* libbpf uses the map that is pinned at its path, if that has the same shape, or else pins a new
 * one. */
static int place_shared_maps(struct bpf_object *object, bool pinned, struct error *error)
{
    struct bpf_map *map;
    char path[PATH_MAX];
    int r;

    bpf_object__for_each_map(map, object) {
        if (!shared_name(map))
            continue;
        (void)pin_path(path, 0, MAP_PREFIX, shared_name(map));
        if (pinned && bpf_map__is_internal(map) && access(path, F_OK) < 0 &&
            (r = pin_variable(map, path)) < 0)
            return fail(error, r, "cannot pin %s: %m", path);
        (void)bpf_map__set_pin_path(map, pinned ? path : NULL);
    }
    return 0;
}

bool is_attached_at_once(const struct bpf_program *program)
{
    return bpf_program__autoload(program) && bpf_program__type(program) != BPF_PROG_TYPE_SYSCALL &&
           bpf_program__expected_attach_type(program) != BPF_TRACE_ITER &&
           !streq(bpf_program__name(program), RESTART_PROGRAM);
}

static void free_types(struct btf **types)
{
    btf__free(*types);
}

static int fit_to_vm(struct bpf_object *object, struct error *error)
{
    const u32 flag = is_in_vm();
    const int r = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, VM_FLAG_SECTION),
                                             &flag, sizeof(flag));

    return r < 0 ? fail(error, r, "cannot prepare the BPF object: %m") : 0;
}

int object_open(struct bpf_object **ret, bool pinned, struct error *error)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "agbpf");
    size_t size = 0;
    const void *bytes = object_bytes(&size);

    warnings.size = 0;
    (void)libbpf_set_print(take_message);

    auto_object struct bpf_object *object = bpf_object__open_mem(bytes, size, &options);
    if (!object)
        return fail(error, negative_errno(), "cannot open the BPF object: %m");

    CLEANUP(free_types) struct btf *kernel = btf__load_vmlinux_btf();
    if (!kernel)
        return fail(error, negative_errno(), "cannot read the BTF of Linux %s: %m",
                    kernel_release());

    int r = fit_hooks(object, kernel, error) ?: fit_to_vm(object, error);
    if (r < 0 || (r = place_shared_maps(object, pinned, error)) < 0)
        return r;
    (void)bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "work_slots"),
                                   WORK_SLOTS + WORK_SLOTS_PER_CPU * get_nprocs());
    *ret = TAKE_PTR(object);
    return 0;
}

/* libbpf tells which part failed only in its words, and the last such line is about the cause. */
static void name_refused_part(struct buf *out)
{
    const char *last = "";
    char kind[8], name[64];

    for (const char *at = buf_text(&warnings); (at = strstr(at, "\nlibbpf: ")); at++)
        if (sscanf(at, "\nlibbpf: %7[a-z] '%63[a-z0-9_]':", kind, name) == 2)
            last = at;
    if (sscanf(last, "\nlibbpf: %7[a-z] '%63[a-z0-9_]':", kind, name) == 2)
        buf_printf(out, "%s %s", streq(kind, "prog") ? "program" : kind, name);
    else
        buf_puts(out, "programs");
}

int object_load(struct bpf_object *object, struct error *error)
{
    auto_buf struct buf part = {};

    buf_putc(&warnings, '\n');

    const int r = bpf_object__load(object);
    if (r == 0)
        return 0;
    name_refused_part(&part);

    auto_close int folder = open_made_directory(place(PLACE_STATE), 0700);
    const int saved = folder < 0 ? folder
                                 : replace_file_at(folder, VERIFIER_LOG, warnings.data + 1,
                                                   warnings.size - 1, false);
    return fail(error, r,
                "Linux %s refused the BPF %s (%m); the verifier's log %s %s/" VERIFIER_LOG "%s%s",
                kernel_release(), buf_text(&part), saved < 0 ? "could not be saved as" : "is in",
                place(PLACE_STATE), saved < 0 ? ": " : "", saved < 0 ? strerror(-saved) : "");
}
