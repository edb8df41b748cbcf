// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Every process reads the same few files in /etc, is started by the same loader, and turns to the
 * same hosts. So what the layers made of such a call is remembered, if they simply allowed it.
 *
 * The question holds all that they went by. Where a rule that covers the call goes by more, such
 * as the running program, a mark, a budget or a seal, the decision `varies` and is not kept.
 */
#include "core/decide.h"
#include "core/memo.h"

#define MEMO_BITS 4
#define MEMO_BYTES 128

struct verdict_memo {
    struct asked asked;
    struct outcome binding;
    u64 findings;
    u32 table_flags;
    u8 text[MEMO_BYTES] __attribute__((aligned(8)));
};

static struct verdict_memo verdict_memos[SLOTS_WITH_MEMOS][1 << MEMO_BITS];

static __always_inline struct verdict_memo *memo_for(const struct work *work)
{
    return &memos_of(work, verdict_memos)[work->asked.place >> (64 - MEMO_BITS)];
}

/* As enter_layer() leaves `stamp`, for an agent with no marks. */
VERIFIED_ONCE u64 print_of_policies(u32 index)
{
    u64 print = 0;

    for (u32 layer = 0; layer < MAX_LAYERS && index; layer++) {
        const struct agent *agent = agent_at(index);

        if (!agent)
            return 0;
        print = mix(print, *(const volatile u32 *)&agent->generation);
        index = agent->parent;
    }
    return print;
}

static __always_inline bool is_same_question(const struct asked *one, const struct asked *other)
{
    u64 difference = 0;

#pragma unroll
    for (u32 i = 0; i < sizeof(*one) / sizeof(u64); i++)
        difference |= ((const u64 *)one)[i] ^ ((const u64 *)other)[i];
    return !difference;
}

static __always_inline const struct name *text_of(const struct work *work)
{
    return work->asked.kind == KIND_NET ? &work->call.other : &work->call.target;
}

static __always_inline void describe_object(struct asked *asked, const struct work *work)
{
    const struct destination *to = &work->to;

    if (asked->kind == KIND_NET) {
        __builtin_memcpy(asked->object, &to->at, sizeof(to->at.address));
        asked->object[2] = (u64)to->route << 32 | (u32)to->at.protocol << 16 | to->at.port;
        asked->findings = to->findings;
    } else {
        asked->object[0] = work->call.version.inode;
        asked->object[1] = work->call.version.changed_ns;
        asked->object[2] = asked->findings = 0;
    }
}

/* Returns false if no memo could be for it. */
VERIFIED_ONCE int describe_question(struct work *work)
{
    if (!work)
        return false;
    const struct decision *call = &work->call;
    struct asked *asked = &work->asked;
    const u32 size = text_of(work)->size, end = text_of(work)->offset + size;

    if (!has_memos(work) || call->peer || size > MEMO_BYTES || (size && size < sizeof(u64)))
        return false;
    asked->size = size;
    asked->place = size ? word_at(input_at(work, end - sizeof(u64))) : 0;
    asked->policies = print_of_policies(call->agent);
    asked->uid = readable_task()->real_cred->euid.val;
    asked->flags = call->flags;
    asked->questions = call->questions;
    asked->facts = call->target.mode | call->not_public | call->foreign << 1 |
                   call->interpreter << 2 | call->nameless << 3 | call->callerless << 4;
    describe_object(asked, work);
    asked->place = GOLDEN_RATIO * (asked->place + asked->size + asked->policies + asked->flags +
                                   asked->object[0] + asked->object[1] + asked->object[2]);
    return true;
}

VERIFIED_ONCE int recall_verdict(struct work *work, u32 kind)
{
    if (!work)
        return false;
    struct decision *call = &work->call;

    work->asked.kind = kind;
    if ((call->varies |= !describe_question(work)))
        return false;

    const u64 size = work->asked.size;
    const struct verdict_memo *memo = memo_for(work);
    if (!is_same_question(&work->asked, &memo->asked) ||
        (size &&
         !is_same_text(memo->text, input_at(work, text_of(work)->offset), size, MEMO_BYTES)))
        return false;
    call->binding = memo->binding;
    call->table_flags |= memo->table_flags;
    work->to.findings = memo->findings;
    return true;
}

VERIFIED_ONCE int remember_verdict(struct work *work)
{
    if (!work)
        return 0;
    const struct decision *call = &work->call;
    struct verdict_memo *memo = memo_for(work);

    if (call->varies | call->own_mattered | call->meets_review | call->advisory.generation |
            work->scan.failed | RULING_VERDICT(call->binding.ruling) ||
        call->stamp != work->asked.policies || !call->binding.generation)
        return 0;
    memo->asked = work->asked;
    memo->binding = call->binding;
    memo->findings = work->to.findings;
    memo->table_flags = call->table_flags;
    return bpf_probe_read_kernel(memo->text, at_most(work->asked.size, MEMO_BYTES),
                                 input_at(work, text_of(work)->offset));
}
