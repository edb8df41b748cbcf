// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "exec/execs.h"

#include "core/share.h"

#define KEPT_PATH_BYTES 512

struct exec_notes {
    struct holder holder;
    struct tally counted[MAX_LAYERS];
    u64 file;
    u64 path_print;
    u32 restarts;
    u32 path_size;
    u8 path[KEPT_PATH_BYTES];
};

OWN_MAP(exec_notes, HASH, MAX_EXECS, u64, struct exec_notes, 0);
OWN_MAP(exec_shares, ARRAY, MAX_AGENTS, u32, struct share, 0);
/* Zeros, which would not fit the stack. */
static struct exec_notes no_exec_notes;

/* Only a task itself touches its entry. */
static __always_inline struct exec_notes *notes_of(u64 task)
{
    return bpf_map_lookup_elem(&exec_notes, &task);
}

static __always_inline struct exec_notes *own_notes(void)
{
    return notes_of(address_of(current_task()));
}

VERIFIED_ONCE int drop_exec_notes(u64 task)
{
    remove_from_share(&exec_notes, &task, &exec_shares, offsetof(struct exec_notes, holder));
    return 0;
}

static __always_inline struct exec_notes *make_notes(u32 agent)
{
    const u64 task = address_of(current_task());
    const struct holder holder = holder_of(agent);

    drop_exec_notes(task);

    struct exec_notes *notes =
        add_to_share(&exec_notes, &task, &no_exec_notes, &exec_shares, holder, MAX_EXECS)
            ? notes_of(task)
            : NULL;
    if (notes)
        notes->holder = holder;
    return notes;
}

VERIFIED_ONCE int keep_exec_notes(struct work *work, u64 file)
{
    if (!work)
        return false;
    struct exec_notes *notes = work->exec.level ? own_notes() : NULL;

    if (!notes && (notes = make_notes(work->call.agent)))
        notes->file = file;
    if (!notes)
        return false;
    __builtin_memcpy(notes->counted, work->call.counted, sizeof(notes->counted));
    notes->path_print = work->call.target_print;
    notes->path_size = work->call.digest_size;
    return bpf_probe_read_kernel(notes->path, at_most(notes->path_size, KEPT_PATH_BYTES),
                                 work->text) == 0;
}

VERIFIED_ONCE int recall_counted(struct work *work, u64 file)
{
    const struct exec_notes *notes = own_notes();

    if (work && notes && notes->holder.agent == work->call.agent &&
        (work->exec.level || (notes->restarts && notes->file == file)))
        __builtin_memcpy(work->call.counted, notes->counted, sizeof(notes->counted));
    return 0;
}

VERIFIED_ONCE int note_exec_restart(void)
{
    struct exec_notes *notes = own_notes();

    if (notes)
        notes->restarts = true;
    return 0;
}

VERIFIED_ONCE int exec_was_anothers(u32 agent)
{
    const struct exec_notes *notes = own_notes();

    return notes && notes->holder.agent != agent;
}

VERIFIED_ONCE int recall_exec_path(struct work *work)
{
    const struct exec_notes *notes = own_notes();

    if (!work || !notes || notes->path_size > KEPT_PATH_BYTES)
        return false;
    work->event.form = TARGET_COMMAND;
    work->call.digest_size = work->event.text_size = notes->path_size;
    return bpf_probe_read_kernel(work->text, at_most(notes->path_size, KEPT_PATH_BYTES),
                                 notes->path) == 0;
}

VERIFIED_ONCE int exec_path_has_moved(struct work *work)
{
    const struct exec_notes *notes = own_notes();

    return !work || (notes && notes->path_print != work->call.target_print);
}
