// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Renames and links, which never gain rights. `target` is the new name and `other` the old. */
#include "core/nest.h"
#include "core/vm.h"
#include "fs/file.h"
#include "fs/foreign.h"
#include "fs/own.h"
#include "fs/review.h"

#define MOVE_REPLACES 4U
#define MOVE_EXCHANGES 8U
#define MOVE_LEAVES_WHITEOUT 16U

struct move {
    struct file_facts from;
    struct file_facts to;
    u32 flags;
    u32 own;       /* see note_ownership() */
    u64 versioned; /* the inode, with CALL_BY_VERSION */
};

/* Matches one of the two names as a file of MODE, and keeps the result in names[KEEP]. */
VERIFIED_ONCE int match_move_name(struct work *work, u32 other, u32 mode, u32 keep, u32 subject)
{
    if (!work)
        return 1;
    struct name name = other ? work->call.other : work->call.target;
    struct name_matches *kept = &work->names[keep % 2];

    name_set_mode(work, &name, mode);
    match_clear(work, MATCH_TARGET);
    match_restart(work, subject, MATCH_TARGET);
    match_feed(work, name.offset, size_before_nul(&name));
    kept->states[ANCHORED] = work->scan.states[ANCHORED];
    kept->states[FLOATING] = work->scan.states[FLOATING];
    match_feed(work, name.offset + size_before_nul(&name), 1);
    __builtin_memcpy(kept->words, work->matches[MATCH_TARGET].words, sizeof(kept->words));
    return 0;
}

VERIFIED_ONCE int move_gains(struct work *work, const struct table_header *table, u32 op,
                             u32 directory)
{
    return !work || !table ||
           move_gains_op(table, &work->names[0], &work->names[1], at_most(op, OP_DELETE),
                         directory);
}

VERIFIED_ONCE int descendants_differ(struct work *work)
{
    return !work || move_changes_states(&work->names[0], &work->names[1]);
}

static __always_inline u32 rule_on_gain(struct work *work, u32 flags)
{
    const struct table_header *table = table_header(work->call.generation);
    const bool directory = flags & MOVE_DIRECTORY;
    const u64 floor = move_floor_rules(&work->names[0], &work->names[1], flags);

    if (floor)
        return FLOOR_RULING(lowest_bit(floor));
    if ((directory && descendants_differ(work)) || move_gains(work, table, OP_READ, directory) ||
        move_gains(work, table, OP_WRITE, directory) ||
        ((flags & (MOVE_DIRECTORY | MOVE_KEEPS_NAME)) &&
         move_gains(work, table, OP_DELETE, directory)))
        return FLOOR_RULING(FLOOR_MOVE);
    return RULING(VERDICT_ALLOW, RULE_DEFAULT);
}

/* A socket is judged by its path too, so the rules on connecting must not tell the names apart. */
static __always_inline u32 rule_on_sockets(struct work *work, u32 mode)
{
    u64 differences = 0;

    if (mode != S_IFSOCK && mode != S_IFDIR)
        return RULING(VERDICT_ALLOW, RULE_DEFAULT);
    match_move_name(work, true, mode, 0, SUBJECT_NET);
    match_move_name(work, false, mode, 1, SUBJECT_NET);
#pragma unroll
    for (u32 i = 0; i < SET_LISTEN * RULE_WORDS; i++)
        differences |= work->names[0].words[i] ^ work->names[1].words[i];
    if (differences || (mode == S_IFDIR && descendants_differ(work)))
        return FLOOR_RULING(FLOOR_MOVE);
    return RULING(VERDICT_ALLOW, RULE_DEFAULT);
}

/* After EXDEV, mv copies a directory and then deletes it. Where that would meet a rule with
 * `together` half way, its question comes first. Returns that ask, or else GAIN. */
VERIFIED_ONCE int ask_before_crossing(struct work *work, u32 gain)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;

    if (!work || !table || gain != FLOOR_RULING(FLOOR_MOVE) ||
        (table->flags & (TABLE_ASKING | TABLE_AUDIT)) != TABLE_ASKING)
        return gain;
    /* A refusing pattern notes the directories on its way as places for no symlink. */
    match_move_name(work, true, S_IFLNK, 0, SUBJECT_FILE);
    for (u32 i = 0; i < RULE_WORDS; i++) {
        const u64 *words = &work->names[0].words[i];
        const u64 rules = words[SET_PASSES * RULE_WORDS] & ~words[SET_EXCEPT * RULE_WORDS] &
                          table->together[i] & ~table->reviewed[i] &
                          table->rules[KIND_FILE].action[VERDICT_ASK][i];

        if (rules) {
            work->call.crosses = true;
            work->call.asking[i] |= rules & -rules;
            return RULING(VERDICT_ASK, RULE_ID(KIND_FILE, i * 64 + lowest_bit(rules))) |
                   RULING_OP(OP_DELETE) | RULING_OF_OTHER;
        }
    }
    return gain;
}

/* One file's journey: from the old name to the new, or in an exchange also BACKWARDS. */
VERIFIED_ONCE int judge_journey(struct work *work, u32 backwards, u32 mode)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    const u32 flags = work->call.move_flags | (mode == S_IFDIR ? MOVE_DIRECTORY : 0);
    const u32 of_source = backwards ? 0 : RULING_OF_OTHER;
    u32 leaving = RULING(VERDICT_ALLOW, RULE_DEFAULT);

    match_move_name(work, !backwards, mode, 0, SUBJECT_FILE);
    if (!(flags & MOVE_KEEPS_NAME))
        leaving = rule_as(work, OP_DELETE, OP_DELETE);
    if (flags & MOVE_LEAVES_WHITEOUT)
        leaving = stricter_ruling(leaving, rule_as(work, OP_WRITE, OP_WRITE));

    match_move_name(work, backwards, mode, 1, SUBJECT_FILE);
    u32 arriving = rule_as(work, mode == S_IFLNK ? ASK_SYMLINK : OP_WRITE, OP_WRITE);
    if (flags & MOVE_REPLACES)
        arriving = stricter_ruling(arriving, rule_as(work, OP_DELETE, OP_DELETE));

    const u32 ruling =
        stricter_ruling(arriving | (of_source ^ RULING_OF_OTHER), leaving | of_source);
    const u32 gain = rule_on_gain(work, flags);
    if (mode == S_IFDIR && !backwards && RULING_VERDICT(ruling) != VERDICT_DENY) {
        const u32 first = ask_before_crossing(work, gain);

        if (first != gain)
            return first;
    }
    return stricter_ruling(ruling, stricter_ruling(gain, rule_on_sockets(work, mode)) |
                                       RULING_OP(OP_WRITE));
}

VERIFIED_ONCE int judge_move_layer(struct work *work)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    const u32 ruling = judge_journey(work, false, work->call.other.mode);

    if (!(work->call.move_flags & MOVE_EXCHANGES))
        return ruling;
    return stricter_ruling(ruling, judge_journey(work, true, work->call.target.mode));
}

/* SOURCE is a regular file that a plain rename moves, or NULL. */
static __always_inline int decide_move(struct work *work, struct dentry *source)
{
    struct inode *inode = source ? source->d_inode : NULL;
    u64 serial = inode ? custody_serial(inode, source) : 0;

    if (is_in_vm && inode && !serial && was_in_custody(address_of(inode)))
        serial = take_custody(inode, source);
    if (serial && await_review(work, serial))
        return -ERESTARTNOINTR;
    judge_layers(work, KIND_FILE, judge_move_layer);
    if (inode && !serial && work->call.meets_review && (serial = take_custody(inode, source)) &&
        await_review(work, serial))
        return -ERESTARTNOINTR;
    /* The person is shown this change, and approves no other. */
    work->call.asks_apart |= serial != 0;

    const int result = conclude(work);
    if (inode && result < 0 && result != -ERESTARTNOINTR)
        end_custody(inode);
    return result >= 0 && work->call.crosses ? refuse_call(work, FLOOR_RULING(FLOOR_MOVE), OP_WRITE)
                                             : result;
}

static __always_inline int judge_move(const struct move *move, u32 agent, struct dentry *source)
{
    const int special = classify_file(&move->to, agent, true);

    if (special == SPECIAL_OWN)
        return 0;

    auto_work struct work *work = work_claim(agent);
    if (!work)
        return refuse_unjudged(agent);
    struct decision *call = &work->call;
    const int new_lost =
        walk_name(work, &call->target, INPUT_TARGET, move->to.mount, move->to.dentry, 0);
    const int old_lost =
        walk_name(work, &call->other, INPUT_OTHER, move->from.mount, move->from.dentry, 0);

    append_path(work, &call->target);
    append_path(work, &call->other);
    work->event.form = TARGET_PATH;
    work->event.flags = move->flags & MOVE_KEEPS_NAME ? EVENT_LINK : 0;
    if (special > SPECIAL_FREE || new_lost || old_lost)
        return refuse_call(work, special > SPECIAL_FREE ? special : new_lost ?: old_lost, OP_WRITE);

    call->target.mode = move->to.mode;
    call->other.mode = move->from.mode;
    call->foreign =
        is_foreign(agent, move->from.dentry, true) || is_foreign(agent, move->to.dentry, true);
    call->moves = true;
    call->flags = move->own;
    call->move_flags = move->flags;
    call->digest_extra = move->flags;
    if (move->own & CALL_BY_VERSION)
        take_version(work, move->versioned);
    return unless_spared(work, decide_move(work, source));
}

/* Each file must be the agent's own, and at most one of them by its version. */
static __always_inline void note_ownership(struct move *move, struct inode *from, struct inode *to,
                                           u32 agent)
{
    if (!from || (move->flags & MOVE_EXCHANGES))
        return;

    const u32 of_from = own_flag(from, agent, false);
    const u32 of_to = to ? own_flag(to, agent, false) : CALL_OWN_FILE;
    move->own = of_from == CALL_OWN_FILE ? of_to : of_to == CALL_OWN_FILE ? of_from : 0;
    move->versioned = of_from == CALL_OWN_FILE ? move->to.inode : move->from.inode;
}

SEC("lsm/path_rename")
int HOOK(on_rename, const struct path *old_dir, struct dentry *old_dentry,
         const struct path *new_dir, struct dentry *new_dentry, u32 flags)
{
    const u32 agent = agent_to_judge();

    if (!agent)
        return 0;
    if (would_unmount(old_dentry) || would_unmount(new_dentry))
        return -EBUSY;
    struct move move = {
        .from = gather_name(old_dir, old_dentry),
        .to = gather_name(new_dir, new_dentry),
    };
    if (flags & RENAME_EXCHANGE)
        move.flags = MOVE_EXCHANGES;
    else if (move.to.inode)
        move.flags = MOVE_REPLACES;
    if (flags & RENAME_WHITEOUT)
        move.flags |= MOVE_LEAVES_WHITEOUT;

    struct inode *inode = old_dentry->d_inode;
    note_ownership(&move, inode, new_dentry->d_inode, agent);

    const bool is_plain = move.from.mode == S_IFREG && !(move.flags & ~MOVE_REPLACES);
    int result = judge_move(&move, agent, is_plain ? old_dentry : NULL);

    if (result > 0 && move.versioned != move.from.inode)
        result = SPARED_OWN;
    if (inode)
        result = claim_if_spared(inode, agent, false, result);
    if (result == 0)
        note_made(agent, move.to.dentry, move.from.inode);
    return hook_result(result);
}

/* The kernel has checked that both names are on one mount. */
SEC("lsm/path_link")
int HOOK(on_link, struct dentry *old_dentry, const struct path *new_dir, struct dentry *new_dentry)
{
    const u32 agent = agent_to_judge();

    if (!agent)
        return 0;
    const struct move move = {
        .from = gather_name(new_dir, old_dentry),
        .to = gather_name(new_dir, new_dentry),
        .flags = MOVE_KEEPS_NAME,
    };
    struct inode *inode = old_dentry->d_inode;
    const int result = judge_move(&move, agent, NULL);

    return hook_result(result || !inode ? result : note_stray(inode, old_dentry));
}
