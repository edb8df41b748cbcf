// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/seal.h"

#include "core/automaton.h"
#include "core/decide.h"

#include "core/vm.h"
#include <agbpf/seal.h>

#define SEARCH_BITS 17
_Static_assert(MAX_SEALS < 1 << SEARCH_BITS, "the search reaches every seal");

VERIFIED_ONCE int take_key_byte(struct work *work, u32 index)
{
    if (work)
        work->call.seal_key =
            seal_key_step(work->call.seal_key, *input_at(work, work->call.target.offset + index));
    return 0;
}

static long on_key_byte(u32 index, struct work **work)
{
    take_key_byte(*work, index);
    return 0;
}

/* 0 if there is no such seal. */
VERIFIED_ONCE u64 seal_cell(u32 generation, u32 number, u32 field)
{
    void *pages = table_map(generation);
    const struct table_header *table = header_in(pages, generation);
    const u32 cell = table ? table->first_seal + number * SEAL_CELLS + field : 0;
    const struct table_page *page = pages ? map_entry(pages, cell / PAGE_CELLS) : NULL;

    return table && page && number < table->seal_count ? page->cells[cell % PAGE_CELLS] : 0;
}

/* One step towards the last seal whose key is not greater. */
VERIFIED_ONCE int narrow_search(struct work *work, u32 number, u32 step)
{
    if (!work)
        return 0;
    const u64 key = seal_cell(work->call.generation, number + step, SEAL_KEY);

    return (int)(key && key <= work->call.seal_key ? number + step : number);
}

/* A mapping can change a file after its change time was last set, so no writer may have it. A VM's
 * file server gives inodes other numbers, and the host keeps the guest from changing artifacts. */
VERIFIED_ONCE int fits_seal(struct work *work, u32 number)
{
    if (!work)
        return false;
    const struct inode *inode = PROBE((const struct dentry *)work->call.target_dentry, d_inode);

    return seal_cell(work->call.generation, number, SEAL_KEY) == work->call.seal_key &&
           (is_in_vm ||
            seal_cell(work->call.generation, number, SEAL_INODE) == PROBE(inode, i_ino)) &&
           seal_cell(work->call.generation, number, SEAL_CHANGED) == inode_changed_ns(inode) &&
           PROBE(inode, i_writecount.counter) <= 0;
}

VERIFIED_ONCE int unless_unsealed(struct work *work, u32 ruling)
{
    u32 number = 0;

    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    if (work->call.target.mode == S_IFDIR || !is_in_artifact(work))
        return (int)ruling;

    struct work *context = work;
    work->call.varies = true;
    work->call.seal_key = 0;
    bpf_loop(work->call.target.size, on_key_byte, &context, 0);
    for (u32 bit = SEARCH_BITS; bit--;)
        number = narrow_search(work, number, 1U << bit);
    return (int)(fits_seal(work, number) ? ruling
                                         : FLOOR_RULING(FLOOR_ARTIFACT) | (ruling & RULING_OP(7)));
}

/* In the layer of `generation`. */
VERIFIED_ONCE int breaks_seal(struct work *work, const struct suspicion *suspicion)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;

    if (!work || !table)
        return true;
    const u32 generation = work->call.generation, last = table->seal_count - 1;

    if (seal_cell(generation, last, SEAL_KEY) != SEAL_OF_TIMES)
        return false;
    match_path(work, SUBJECT_FILE, MATCH_TARGET, &work->call.target);
    if (work->scan.failed || !is_in_artifact(work))
        return (int)work->scan.failed;
    if (suspicion && (suspicion->exposed_ns > seal_cell(generation, last, SEAL_INODE) ||
                      suspicion->layer_changed_ns > seal_cell(generation, last, SEAL_CHANGED)))
        return true;
    return unless_unsealed(work, 0);
}

VERIFIED_ONCE int judge_seal(u64 mount, u64 dentry, u32 index, const struct suspicion *suspicion)
{
    auto_work struct work *work = work_claim(index);

    if (!work)
        return refuse_unjudged(index);
    struct name *target = &work->call.target;
    const int lost = walk_name(work, target, INPUT_TARGET, mount, dentry, 0);

    if (lost == FLOOR_RULING(FLOOR_FAULT))
        return refuse_unjudged(index);
    /* What this mount does not show is in no artifact. Anything else with no path could be. */
    if (work->walk.status == WALK_DISCONNECTED)
        return 0;
    name_set_mode(work, target, S_IFREG);
    append_path(work, target);
    work->event.op = suspicion ? suspicion->op : OP_READ;
    work->event.form = work->event.op == OP_EXEC ? TARGET_COMMAND : TARGET_PATH;
    if (lost)
        return refuse_call(work, lost, work->event.op);
    for (u32 layer = 0; layer < MAX_LAYERS && index; layer++) {
        const struct agent *agent = agent_at(index);

        work->event.generation = work->call.generation = agent ? agent->generation : 0;
        if (!agent || breaks_seal(work, suspicion))
            return refuse_call(work, FLOOR_RULING(FLOOR_ARTIFACT), work->event.op);
        index = agent->parent;
    }
    return 0;
}

/* An overlay's inode keeps the times that its layer's had when it was looked up. */
VERIFIED_ONCE int judge_layer_seal(u64 layer, u32 agent, struct suspicion *suspicion)
{
    const struct inode *real = (const struct inode *)layer;
    const struct dentry *dentry = PROBE(current_lookup(), path.dentry);
    const struct inode *shown = PROBE(dentry, d_inode);

    /* A copy-up opens files too. */
    if (!suspicion || (PROBE(shown, i_mode) & S_IFMT) != S_IFREG)
        return 0;
    if (PROBE(real, i_writecount.counter) > 0)
        suspicion->exposed_ns = ~0ULL;
    suspicion->layer_changed_ns = inode_changed_ns(real);
    return suspicion->exposed_ns || suspicion->layer_changed_ns != inode_changed_ns(shown)
               ? judge_seal(mount_in_lookup(), (u64)dentry, agent, suspicion)
               : 0;
}
