// SPDX-License-Identifier: Apache-2.0
#include "kernel/kernel.h"

#include "base/failpoint.h"
#include "base/places.h"
#include "base/text.h"
#include "kernel/bindings.h"
#include "kernel/canary.h"
#include "kernel/cgroup.h"
#include "kernel/load.h"
#include "kernel/pins.h"
#include "kernel/probe.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/random.h>

static int open_maps(struct kernel *kernel, struct error *error)
{
    kernel->control = map_into_memory(0, MAP_PREFIX, "control", sizeof(struct control));
    kernel->members = map_into_memory(0, MAP_PREFIX, "members", sizeof(struct members));
    kernel->agents = map_into_memory(0, MAP_PREFIX, "agents", MAX_AGENTS * sizeof(struct agent));
    kernel->ledger = map_into_memory(0, MAP_PREFIX, "ledger", sizeof(struct ledger));

    const struct {
        const char *name;
        int *fd;
    } others[] = {{"bindings", &kernel->bindings}, {"tables", &kernel->tables},
                  {"requests", &kernel->requests}, {"sockets", &kernel->sockets},
                  {"events", &kernel->events},     {"resolvers", &kernel->resolvers},
                  {"names", &kernel->names},       {"spending", &kernel->spending}};
    bool complete = kernel->control && kernel->members && kernel->agents && kernel->ledger;

    for (size_t i = 0; i < COUNT_OF(others); i++)
        complete &= (*others[i].fd = open_pinned_map(others[i].name)) >= 0;
    if (!complete)
        return fail(error, -ENOENT,
                    "some pins in %s are missing; run \"agbpf unload\" and attach again",
                    place(PLACE_PINS));
    return 0;
}

/* 0 if there are no pins, or only those of a load that was cut short. */
static u32 pinned_version(void)
{
    struct control *control =
        map_into_memory(0, MAP_PREFIX, "control", sizeof(control->abi_version));
    const u32 version = control ? control->abi_version : 0;

    if (control)
        (void)munmap(control, sizeof(control->abi_version));
    return version;
}

bool kernel_is_loaded(void)
{
    return pinned_version();
}

static int add_canary(struct kernel *kernel)
{
    auto_free struct table_page *page = calloc(1, sizeof(*page));
    struct table_header header = {.rule_words = 1};
    u32 generation = 0;

    if (!page)
        return -ENOMEM;
    memset(header.defaults, VERDICT_DENY, sizeof(header.defaults));
    memcpy(page, &header, sizeof(header));

    const int r = kernel_add_table(kernel, page, 1, TABLE_DIGESTS, &generation);
    if (r < 0)
        return r;
    kernel->agents[CANARY_INDEX] = (struct agent){.generation = generation, .flags = AGENT_CANARY};
    return bind_cgroup(kernel, CANARY_CGROUP, CANARY_INDEX);
}

static int start_afresh(struct kernel *kernel, struct error *error)
{
    int r = remove_pins(error) ?: load_and_pin(error) ?: open_maps(kernel, error);

    if (r < 0)
        return r;

    struct control *control = kernel->control;
    control->anchor = cgroups_root_id();
    r = getrandom(control->secret, sizeof(control->secret), 0) < 0 ? negative_errno()
                                                                   : add_canary(kernel);
    if (r < 0)
        return fail(error, r, "cannot fill the BPF maps: %m");
    failpoint("filled");
    r = canary_check(error);
    if (r == 0)
        __atomic_store_n(&control->abi_version, ABI_VERSION, __ATOMIC_RELEASE);
    return r;
}

static int adopt(struct kernel *kernel, u32 version, struct error *error)
{
    if (version != ABI_VERSION)
        return fail(error, -EPROTO,
                    "the programs in force are from %s release of agbpf (ABI %u, not %u), and are "
                    "left as they are; "
                    "use that release, or run \"agbpf unload\" and attach again",
                    version > ABI_VERSION ? "a later" : "an earlier", version, ABI_VERSION);

    const int r = open_maps(kernel, error);
    if (r < 0)
        return r;
    if (kernel->control->anchor != cgroups_root_id())
        return fail(error, -EXDEV,
                    "the programs in force were loaded in another cgroup namespace; start agbpf "
                    "there, or run \"agbpf unload\"");
    kernel->adopted = true;
    return 0;
}

/* Programs of the same ABI serve this daemon as well as its own, so a failure need not stop it. */
static void upgrade(struct kernel *kernel)
{
    struct control *control = kernel->control;

    kernel->role = settle_succession(control);
    if (programs_are_current(control))
        return;
    kernel->upgraded =
        load_successor(control, control->programs + 1, &kernel->upgrade_failure) == 0;
    kernel->role = settle_succession(control);
}

/* An earlier build's programs, which stay if the upgrade fails, may have no such map. */
static int open_coverage(struct kernel *kernel, struct error *error)
{
    kernel->coverage = map_into_memory(0, MAP_PREFIX, "coverage", sizeof(struct coverage));
    if (!kernel->coverage)
        return kernel->upgrade_failure.text[0]
                   ? 0
                   : fail(error, -EIO, "cannot open the pins in %s", place(PLACE_PINS));
    if (kernel->upgraded)
        kernel->coverage->cgroup = 0; /* new programs start on the root */
    return 0;
}

int kernel_open(struct kernel *kernel, struct error *error)
{
    struct error ignored;
    int r = probe_host(error);
    const u32 version = r < 0 ? 0 : pinned_version();

    if (r < 0)
        return r;
    if (!version && (r = start_afresh(kernel, error)) < 0)
        (void)remove_pins(&ignored);
    if (version && (r = adopt(kernel, version, error)) == 0) {
        upgrade(kernel);
        r = canary_check(error);
    }
    if (r < 0)
        return r;
    (void)pins_hold(&kernel->pins, kernel->control->programs);
    return open_coverage(kernel, error);
}

int kernel_look_in(struct kernel *kernel, struct error *error)
{
    const int r = probe_host(error);
    const u32 version = r < 0 ? 0 : pinned_version();

    if (!version)
        return r ?: fail(error, -ENOENT, "nothing is loaded");
    return adopt(kernel, version, error);
}

void kernel_end_succession(struct kernel *kernel)
{
    if (kernel->role)
        TAKE_PTR(kernel->role)->state = ROLE_SOLE;
}

u32 kernel_next_number(struct kernel *kernel)
{
    return ++kernel->control->last_number ?: ++kernel->control->last_number;
}

bool kernel_has_table(const struct kernel *kernel, u32 index)
{
    return kernel->control->tables_in_use[index / 64] >> index % 64 & 1;
}

static int fill_table(int map, const struct table_page *pages, size_t count, u32 flags,
                      u32 generation)
{
    struct table_header *header =
        mmap(NULL, count * sizeof(*pages), PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);

    if (header == MAP_FAILED)
        return negative_errno();
    memcpy(header, pages, count * sizeof(*pages));
    header->generation = generation;
    header->flags |= flags;
    (void)munmap(header, count * sizeof(*pages));
    return bpf_map_freeze(map);
}

int kernel_add_table(struct kernel *kernel, const struct table_page *pages, size_t count, u32 flags,
                     u32 *ret_generation)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE);
    u32 generation = kernel_next_number(kernel);

    for (u32 tried = 1; kernel_has_table(kernel, generation % MAX_TABLES); tried++) {
        if (tried == MAX_TABLES)
            return -ENOSPC;
        generation = kernel_next_number(kernel);
    }

    const u32 index = generation % MAX_TABLES;
    kernel->control->tables_in_use[index / 64] |= 1ULL << index % 64;

    auto_close int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "agbpf_table", sizeof(u32),
                                        sizeof(*pages), count, &options);
    const int r = map < 0 ? map : fill_table(map, pages, count, flags, generation)
                                      ?: bpf_map_update_elem(kernel->tables, &index, &map, BPF_ANY);
    if (r == 0)
        *ret_generation = generation;
    else
        kernel_remove_table(kernel, index);
    return r;
}

void kernel_remove_table(const struct kernel *kernel, u32 index)
{
    (void)bpf_map_delete_elem(kernel->tables, &index);
    kernel->control->tables_in_use[index / 64] &= ~(1ULL << index % 64);
}

int kernel_mark_socket(const struct kernel *kernel, int socket, u32 flag)
{
    const struct socket_state state = {.flags = flag};

    return bpf_map_update_elem(kernel->sockets, &socket, &state, BPF_ANY);
}

int kernel_set_mark(const struct kernel *kernel, u32 index, u64 id)
{
    struct agent *agent = &kernel->agents[index];

    for (u32 i = 0; i < MAX_AGENT_MARKS; i++) {
        const u64 found = __sync_val_compare_and_swap(&agent->marks[i], 0, id);

        if (found && found != id)
            continue;
        __sync_fetch_and_or(&agent->mark_bits, 1ULL << id % 64);
        __sync_fetch_and_or(&agent->announced_marks, 1U << i);
        return !found;
    }
    return -ENOSPC;
}
