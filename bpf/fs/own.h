// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * `file: own`: a file that can tell the agent nothing new. The agent made it, or first used it in a
 * version that its policy lists, and nobody else has since opened it for writing.
 *
 * No hook sees a read through a descriptor or a mapping. So where being its own was what let the
 * agent at a file, nobody else may start to write for as long as the agent may have it open.
 *
 * The note goes when the inode leaves the kernel's cache, and the file is then like any other.
 */
#pragma once

#include "core/member.h"
#include "core/work.h"

#include <agbpf/filesystem.h>

struct authorship {
    u64 readers; /* the reader_bit() of each agent that was spared, since the last write */
    u64 author;  /* the agent's serial, or 0 */
};

STORAGE(authors, INODE_STORAGE, struct authorship);

static __always_inline bool is_author(const struct authorship *note, u32 index)
{
    const struct agent *agent = agent_at(index);

    return index && note && agent && *(const volatile u64 *)&note->author == agent->serial;
}

/* WRITES is whether the call is itself an open for writing. */
static __always_inline bool has_other_writer(const struct inode *inode, bool writes)
{
    return *(const volatile int *)&inode->i_writecount.counter > writes;
}

/* CALL_OWN_FILE, CALL_BY_VERSION or 0. */
static __always_inline u32 own_flag(struct inode *inode, u32 agent, bool writes)
{
    if ((inode->i_mode & S_IFMT) != S_IFREG || !any_layer_has(agent, TABLE_OWN) ||
        !all_writers_are_seen(READABLE(inode, inode)->i_sb->s_magic))
        return 0;
    if (is_author(bpf_inode_storage_get(&authors, inode, NULL, 0), agent))
        return CALL_OWN_FILE;
    return has_other_writer(inode, writes) ? 0 : CALL_BY_VERSION;
}

static __always_inline void take_version(struct work *work, u64 address)
{
    const struct inode *inode = (const struct inode *)address;

    work->call.version = (struct file_version){PROBE(inode, i_ino), inode_changed_ns(inode)};
}

/* What a judge returns in place of 0 for a call that `unless: {file: own}` let through: SPARED_OWN,
 * or else enough of the change time to tell that it has not moved since. */
#define SPARED_OWN 1
#define SPARED_VERSION(changed_ns) ((int)((changed_ns) & 0x3fffffff) | 0x40000000)

static __always_inline int unless_spared(const struct work *work, int result)
{
    if (result || !work->call.own_mattered)
        return result;
    return work->call.flags & CALL_BY_VERSION ? SPARED_VERSION(work->call.version.changed_ns)
                                              : SPARED_OWN;
}

/* 0 for an outsider, and for an agent that has gone. */
static __always_inline u64 reader_bit(u32 index)
{
    const struct agent *agent = agent_at(index);

    return agent && agent->generation ? 1ULL << agent->serial % 64 : 0;
}

static long find_reader(u32 index, u64 *readers)
{
    return (reader_bit(index) & *readers) != 0;
}

static __always_inline bool any_reader_lives(u64 readers)
{
    return readers && bpf_loop(MAX_AGENTS + 1, find_reader, &readers, 0) <= MAX_AGENTS;
}

/* Turns a judge's RESULT into the hook's. This and admit_writer() each store before they look, so
 * that of two calls that race, at least one sees the other. */
static __always_inline int claim_if_spared(struct inode *inode, u32 agent, bool writes, int result)
{
    if (result <= 0)
        return result;

    struct authorship *note =
        bpf_inode_storage_get(&authors, inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    const struct agent *slot = agent_at(agent);
    if (!note || !slot)
        return -ENOMEM;
    if (result != SPARED_OWN)
        note->author = slot->serial;
    __sync_fetch_and_or(&note->readers, reader_bit(agent));
    memory_barrier();
    if (result != SPARED_OWN &&
        (has_other_writer(inode, writes) || SPARED_VERSION(inode_changed_ns(inode)) != result))
        note->author = 0;
    return is_author(note, agent) ? 0 : -EACCES;
}

/* Only an empty file is surely new. */
static __always_inline void note_author(struct inode *inode, u32 index)
{
    const struct agent *agent = agent_at(index);

    if (!agent || (inode->i_mode & S_IFMT) != S_IFREG || inode->i_size ||
        !any_layer_has(index, TABLE_OWN))
        return;

    struct authorship *note =
        bpf_inode_storage_get(&authors, inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (note)
        note->author = agent->serial;
}

/* For an open for writing. AGENT is 0 for an outsider. The kernel counts a file's users before it
 * calls the hook, but cannot say whose they are. */
static __always_inline bool admit_writer(struct inode *inode, u32 agent)
{
    struct authorship *note = bpf_inode_storage_get(&authors, inode, NULL, 0);

    if (!note)
        return true;

    const bool is_own = is_author(note, agent);
    if (!is_own)
        __sync_lock_test_and_set(&note->author, 0);

    const u64 others = *(const volatile u64 *)&note->readers & ~(is_own ? reader_bit(agent) : 0);
    if (*(const volatile int *)&inode->i_readcount.counter > 0 || has_other_writer(inode, true))
        return !any_reader_lives(others);
    __sync_fetch_and_and(&note->readers, ~others);
    return true;
}
