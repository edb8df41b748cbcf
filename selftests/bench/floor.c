// SPDX-License-Identifier: Apache-2.0
#include "floor.h"

#include "base/embed.h"
#include "base/text.h"
#include "bench.h"
#include "kernel/cgroup.h"
#include "kernel/object.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

EMBED(noting_object, "build/selftests/bench/note.bpf.o");

static u32 target_of(const struct bpf_program *program, const struct btf *kernel)
{
    const enum bpf_attach_type type = bpf_program__expected_attach_type(program);
    char name[128];

    (void)snprintf(name, sizeof(name), "%s%s",
                   type == BPF_LSM_MAC        ? "bpf_lsm_"
                   : type == BPF_TRACE_RAW_TP ? "btf_trace_"
                                              : "",
                   strchr(bpf_program__section_name(program), '/') + 1);
    return MUST(btf__find_by_name_kind(
        kernel, name, type == BPF_TRACE_RAW_TP ? BTF_KIND_TYPEDEF : BTF_KIND_FUNC));
}

static bool is_on_cgroup(const struct bpf_program *program)
{
    return after_prefix(bpf_program__section_name(program), "cgroup");
}

static int link_to_hook(const struct bpf_program *program, int fd, const char *cgroup)
{
    auto_close int folder = (int)MUST(cgroup_make(cgroup));

    return (int)MUST(bpf_link_create(fd, is_on_cgroup(program) ? folder : 0,
                                     bpf_program__expected_attach_type(program), NULL));
}

static int attach_in_place_of(const struct bpf_program *program, const struct btf *kernel,
                              const char *cgroup)
{
    const struct bpf_insn pass[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = is_on_cgroup(program)},
        {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = bpf_program__expected_attach_type(program),
                .attach_btf_id = is_on_cgroup(program) ? 0 : target_of(program, kernel),
                .prog_flags = bpf_program__flags(program));
    auto_close int empty = (int)MUST(
        bpf_prog_load(bpf_program__type(program), NULL, "GPL", pass, COUNT_OF(pass), &options));

    return link_to_hook(program, empty, cgroup);
}

static bool has_program_on(const struct bpf_object *object, const char *section)
{
    struct bpf_program *program;

    bpf_object__for_each_program(program, object)
        if (streq(bpf_program__section_name(program), section))
            return true;
    return false;
}

/* OTHERS, which may be NULL, has programs for some of the hooks. */
static void attach_empty_beside(const struct bpf_object *others, const char *cgroup,
                                struct buf *links)
{
    auto_object struct bpf_object *object = NULL;
    struct btf *kernel = btf__load_vmlinux_btf();
    struct bpf_program *program;
    struct error error = {};

    (void)must(kernel ? object_open(&object, false, &error) : -1, error.text);
    bpf_object__for_each_program(program, object) {
        if (is_attached_at_once(program) &&
            !(others && has_program_on(others, bpf_program__section_name(program))))
            buf_put(links, &(int){attach_in_place_of(program, kernel, cgroup)}, sizeof(int));
    }
    btf__free(kernel);
}

void attach_empty_programs(const char *cgroup, struct buf *links)
{
    attach_empty_beside(NULL, cgroup, links);
}

void attach_noting_programs(struct buf *links)
{
    auto_object struct bpf_object *object =
        bpf_object__open_mem(noting_object, noting_object_end - noting_object, NULL);
    struct bpf_program *program;
    struct bpf_map *map;

    (void)must(object ? 0 : -1, "note.bpf.o");
    bpf_object__for_each_map(map, object)
        (void)MUST(bpf_map__set_pin_path(map, NULL));
    (void)MUST(bpf_object__load(object));
    bpf_object__for_each_program(program, object)
        buf_put(links, &(int){link_to_hook(program, bpf_program__fd(program), "/")}, sizeof(int));
    attach_empty_beside(object, "/", links);
}

void make_stated_maps(struct buf *links)
{
    auto_object struct bpf_object *object = NULL;
    struct error error = {};

    (void)must(object_open(&object, false, &error), error.text);
    for (const char *const *name = (const char *[]){"events", "work_slots", NULL}; *name; name++) {
        const struct bpf_map *map = bpf_object__find_map_by_name(object, *name);
        const int fd =
            (int)MUST(bpf_map_create(bpf_map__type(map), NULL, bpf_map__key_size(map),
                                     bpf_map__value_size(map), bpf_map__max_entries(map), NULL));

        buf_put(links, &fd, sizeof(fd));
    }
}

void detach_empty_programs(struct buf *links)
{
    buf_foreach(int, link, links)
        close_fd(link);
    links->size = 0;
    (void)sleep(2); /* for the kernel to free them */
}
