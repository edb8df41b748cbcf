// SPDX-License-Identifier: Apache-2.0
#include "kernel/hooks.h"

#include "base/proc.h"
#include "base/text.h"
#include "kernel/pins.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

/*
 * The hooks that a kernel may lack; the program for each is called on_HOOK. A kernel that has the
 * struct also has a route which only that hook guards. Without the hook it must have renamed or
 * replaced it, and is refused. Where no struct is named, another hook guards the route too.
 */
static const struct optional_hook {
    const char *name;
    const char *needed_with;
} optional_hooks[] = {
    {"file_truncate", "mnt_idmap"}, /* 6.2 (3350607dc563); path_truncate had ftruncate() before */
    {"inode_set_acl", "mnt_idmap"}, /* 6.2; the xattr hooks had ACLs before */
    {"inode_remove_acl", "mnt_idmap"},
    {"inode_file_setattr", "file_attr"}, /* 6.17, with file_setattr() */
    {"uring_override_creds", "io_uring_cmd"},
    {"uring_cmd", "io_uring_cmd"},
    {"key_alloc", "key"},
    {"key_permission", "key"},
    {"uring_allowed", NULL}, /* 6.15; a ring's inode is refused too */
    {"sb_mount", NULL},      /* due to be split up; mounting needs a withheld capability too */
    {"move_mount", NULL},
    /* Functions, which a compiler may have renamed. Without them no agent's sandbox can start. */
    {"create_user_ns", NULL},
    {"retire_userns_sysctls", NULL},
    {"clone_mnt", NULL},
    {"__fsnotify_vfsmount_delete", NULL},
};

static bool can_do_without(const struct btf *kernel, const char *hook)
{
    for (size_t i = 0; i < COUNT_OF(optional_hooks); i++)
        if (streq(optional_hooks[i].name, hook))
            return !optional_hooks[i].needed_with ||
                   btf__find_by_name_kind(kernel, optional_hooks[i].needed_with, BTF_KIND_STRUCT) <
                       0;
    return false;
}

void visit_absent_hooks(u32 set, void (*visit)(const char *hook, void *data), void *data)
{
    char path[PATH_MAX];

    for (size_t i = 0; i < COUNT_OF(optional_hooks); i++)
        if (access(pin_path(path, set, LINK_PREFIX "on_", optional_hooks[i].name), F_OK) < 0)
            visit(optional_hooks[i].name, data);
}

#define LSM_PREFIX "bpf_lsm_"

struct type {
    const struct btf *btf;
    const struct btf_type *is; /* NULL for none */
};

static struct type bare_type(const struct btf *btf, u32 id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);

    while (type && (btf_is_mod(type) || btf_is_typedef(type)))
        type = btf__type_by_id(btf, type->type);
    return (struct type){btf, type};
}

static struct type target_of(struct type type)
{
    return type.is ? bare_type(type.btf, type.is->type) : type;
}

static const char *name_of(struct type type)
{
    return type.is ? btf__name_by_offset(type.btf, type.is->name_off) : "";
}

/* Of the function, or the typedef of a pointer to one, that has this name. */
static struct type prototype(const struct btf *btf, const char *start, const char *end, u32 kind)
{
    char name[128];

    (void)snprintf(name, sizeof(name), "%s%s", start, end);

    const int id = btf__find_by_name_kind(btf, name, kind);
    return id < 0 ? (struct type){} : target_of(bare_type(btf, id));
}

/* libbpf goes through all of the kernel's types for each name, so the hooks' are listed once. */
static void list_hooks(const struct btf *kernel, struct buf *ret_ids)
{
    for (u32 id = 1, count = btf__type_cnt(kernel); id < count; id++) {
        const struct type type = {kernel, btf__type_by_id(kernel, id)};

        if (btf_is_func(type.is) && after_prefix(name_of(type), LSM_PREFIX))
            buf_put(ret_ids, &id, sizeof(id));
    }
}

static struct type hook_prototype(const struct btf *kernel, const struct buf *ids, const char *hook)
{
    buf_foreach(u32, id, ids) {
        const struct type function = bare_type(kernel, *id);

        if (streq(name_of(function) + strlen(LSM_PREFIX), hook))
            return target_of(function);
    }
    return (struct type){};
}

static bool can_read_as(struct type given, struct type read)
{
    if (!given.is || !read.is)
        return false;
    if (btf_is_ptr(read.is))
        return btf_is_ptr(given.is) && (!*name_of(target_of(read)) ||
                                        streq(name_of(target_of(read)), name_of(target_of(given))));
    return (btf_is_int(given.is) || btf_is_any_enum(given.is)) && given.is->size == read.is->size;
}

/* A tracepoint's arguments have no names, and a suffix such as __nullable is for the verifier. */
static bool names_agree(const char *given, const char *read)
{
    const char *rest = after_prefix(given, read);

    return !*given || (rest && (!*rest || after_prefix(rest, "__")));
}

/* The name of the first argument of READ that GIVEN, from its FIRST on, does not have in that
 * place.
 */
static const char *moved_argument(struct type given, u32 first, struct type read)
{
    for (u32 i = 0; i < btf_vlen(read.is); i++) {
        const struct btf_param *ours = &btf_params(read.is)[i],
                               *theirs = &btf_params(given.is)[first + i];
        const char *name = btf__name_by_offset(read.btf, ours->name_off);

        if (!streq(name, "unused") &&
            (first + i >= btf_vlen(given.is) ||
             !names_agree(btf__name_by_offset(given.btf, theirs->name_off), name) ||
             !can_read_as(bare_type(given.btf, theirs->type), bare_type(read.btf, ours->type))))
            return name;
    }
    return NULL;
}

static int fit_hook(struct bpf_program *program, const struct btf *own, const struct btf *kernel,
                    const struct buf *hook_ids, struct error *error)
{
    const char *hook = strchr(bpf_program__section_name(program), '/') + 1;
    const bool traces = bpf_program__expected_attach_type(program) == BPF_TRACE_RAW_TP;
    const struct type read = prototype(own, bpf_program__name(program), "_takes", BTF_KIND_FUNC),
                      given = traces ? prototype(kernel, "btf_trace_", hook, BTF_KIND_TYPEDEF)
                                     : hook_prototype(kernel, hook_ids, hook);

    if (!given.is && can_do_without(kernel, hook))
        return bpf_program__set_autoload(program, false);
    if (!given.is)
        return fail(
            error, -EOPNOTSUPP,
            "Linux %s has no %s hook; agbpf needs " OLDEST_KERNEL
            ", built with CONFIG_BPF_LSM, CONFIG_SECURITY_PATH and CONFIG_SECURITY_NETWORK. "
            "If this kernel is newer than agbpf, upgrade agbpf",
            kernel_release(), hook);

    /* A tracepoint's first argument is its own. */
    const char *moved = read.is ? moved_argument(given, traces, read) : "any";
    if (moved)
        return fail(error, -EPROTO,
                    "the %s hook of Linux %s does not have its argument \"%s\" where the BPF "
                    "program %s reads it; upgrade agbpf, or boot an earlier kernel",
                    hook, kernel_release(), moved, bpf_program__name(program));
    return 0;
}

/* BTF can name a function that has no symbol, and that would fail the whole load. */
static bool can_follow(const struct btf *kernel, const char *function)
{
    static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                              {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
                .attach_btf_id = btf__find_by_name_kind(kernel, function, BTF_KIND_FUNC));
    auto_close int program =
        bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", nothing, COUNT_OF(nothing), &options);

    return program >= 0;
}

static int fit_function(struct bpf_program *program, const struct btf *own,
                        const struct btf *kernel)
{
    const char *function = strchr(bpf_program__section_name(program), '/') + 1;
    const struct type read = prototype(own, bpf_program__name(program), "_takes", BTF_KIND_FUNC),
                      given = prototype(kernel, "", function, BTF_KIND_FUNC);

    return bpf_program__set_autoload(program, read.is && given.is &&
                                                  !moved_argument(given, 0, read) &&
                                                  can_follow(kernel, function));
}

/* This program only answers AT_EXECVE_CHECK. Before that came, no type had the field. */
static bool is_of_no_use(const struct bpf_program *program, const struct btf *kernel)
{
    static const char field[] = "is_check";
    u32 size = 0;

    if (!streq(bpf_program__name(program), "on_exec_question"))
        return false;

    const void *types = btf__raw_data(kernel, &size);
    return types && !memmem(types, size, field, sizeof(field));
}

int fit_hooks(struct bpf_object *object, const struct btf *kernel, struct error *error)
{
    struct bpf_program *program;
    auto_buf struct buf hook_ids = {};
    int r = 0;

    list_hooks(kernel, &hook_ids);
    if (hook_ids.failed)
        return fail(error, -ENOMEM, "cannot list the kernel's hooks: %m");
    bpf_object__for_each_program(program, object) {
        const enum bpf_attach_type type = bpf_program__expected_attach_type(program);

        if (r == 0 && is_of_no_use(program, kernel))
            r = bpf_program__set_autoload(program, false);
        else if (r == 0 && (type == BPF_LSM_MAC || type == BPF_TRACE_RAW_TP))
            r = fit_hook(program, bpf_object__btf(object), kernel, &hook_ids, error);
        else if (r == 0 && (type == BPF_TRACE_FENTRY || type == BPF_TRACE_FEXIT))
            r = fit_function(program, bpf_object__btf(object), kernel);
    }
    return r;
}
