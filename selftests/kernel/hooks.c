// SPDX-License-Identifier: Apache-2.0
/* Kernels to come: this one's BTF, with hooks changed as they might be. */
#include "harness.h"

#include "base/places.h"
#include "kernel/hooks.h"
#include "kernel/object.h"
#include "kernel/pins.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/mount.h>

static struct btf *kernel;

static struct btf_type *hook(const char *name)
{
    const int id = btf__find_by_name_kind(kernel, format("bpf_lsm_%s", name), BTF_KIND_FUNC);

    assert_return_code(id, -id);
    return (struct btf_type *)btf__type_by_id(kernel, id);
}

static struct btf_type *prototype_of(const char *name)
{
    return (struct btf_type *)btf__type_by_id(kernel, hook(name)->type);
}

/* libbpf may map the kernel's own read-only. */
static void start_afresh(void)
{
    struct btf *real = btf__load_vmlinux_btf();
    u32 size = 0;
    const void *bytes = btf__raw_data(real, &size);

    btf__free(EXCHANGE(kernel, btf__new(bytes, size)));
    btf__free(real);
}

/* COMPLAINT is NULL if the programs are to fit. */
static void expect_fit(const char *complaint)
{
    auto_object struct bpf_object *object = NULL;
    struct error error = {};

    assert_int_equal(object_open(&object, false, &error), 0);
    if ((fit_hooks(object, kernel, &error) < 0) != !!complaint ||
        !strstr(error.text, complaint ?: ""))
        fail_msg("expected \"%s\", and got \"%s\"", complaint ?: "", error.text);
    start_afresh();
}

TEST(a_hook_whose_arguments_moved_is_refused, 0)
{
    start_afresh();

    /* Without reqprot, what is read as prot would be the flags, which have the same type. */
    struct btf_param *arguments = btf_params(prototype_of("mmap_file"));
    memmove(&arguments[1], &arguments[2], 2 * sizeof(*arguments));
    prototype_of("mmap_file")->info--;
    expect_fit("the mmap_file hook of Linux");

    arguments = btf_params(prototype_of("path_rename"));
    arguments[0] = EXCHANGE(arguments[2], arguments[0]);
    expect_fit("its argument \"old_dir\" where the BPF program on_rename reads it");

    btf_params(prototype_of("file_open"))->type = btf_params(prototype_of("path_chmod"))->type;
    expect_fit("its argument \"file\"");

    prototype_of("path_rename")->info--;
    expect_fit("its argument \"flags\"");

    /* This one is not read. */
    prototype_of("socket_sendmsg")->info--;
    expect_fit(NULL);
}

TEST(a_hook_may_go_only_if_another_guards_its_route, 0)
{
    start_afresh();
    hook("path_unlink")->name_off++;
    expect_fit("has no path_unlink hook");
    hook("uring_cmd")->name_off++;
    expect_fit("has no uring_cmd hook");
    hook("sb_mount")->name_off++;
    hook("move_mount")->name_off++;
    expect_fit(NULL);
}

static long mount_anew(void)
{
    return mount("tmpfs", "open/dir", "tmpfs", 0, NULL);
}

TEST(F28_with_no_mount_hook_nothing_is_mounted_and_a_restart_brings_it_back, NOT_NESTED)
{
    assert_int_equal(shell("agbpf status --json | jq -e '.kernel | (.absent_hooks | "
                           "index(\"sb_mount\") | not) and "
                           "(.absent_hooks | index(\"file_truncate\") != null) == (.release | "
                           "startswith(\"6.1.\"))' >/dev/null"),
                     0);
    daemon_end(SIGKILL);
    assert_int_equal(shell("rm %s/programs-*/link_on_sb_mount", place(PLACE_PINS)), 0);
    (void)sleep(2); /* by when a link with no pin has gone */
    EXPECT(EPERM, INSIDE(mount_anew()));
    daemon_start();

    const json_t *records = take_records();
    assert_int_equal(count_decisions(records, NULL, NULL, NULL, "floor:mount"), 0);
    assert_true(count_decisions(records, "deny", NULL, NULL, "floor:capability") > 0);
    FLOORED(mount_anew(), EPERM, "mount");
}

/* Another build looks for them by those, and removes a pin that it does not find. */
TEST(pinned_variables_have_their_pins_names_in_the_kernel, NOT_NESTED)
{
    for (const char *const *name = (const char *[]){"control", "members", NULL}; *name; name++) {
        auto_close int map = open_pinned_map(*name);
        struct bpf_map_info info = {};

        assert_int_equal(bpf_obj_get_info_by_fd(map, &info, &(u32){sizeof(info)}), 0);
        assert_string_equal(info.name, *name);
    }
}
