// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/decide.h"

#include "core/hold.h"
#include "core/marks_budgets.h"
#include "core/plain_callers.h"

struct plain_caller plain_callers[PLAIN_CALLERS];

/* Returns whether this layer is known to have no condition on the running program's path. The print
 * is taken once, before the walk, so that it never vouches for a later state of the tree. */
VERIFIED_ONCE int caller_is_plain(struct work *work)
{
    if (!work)
        return false;
    if (!work->call.caller_walked)
        take_callers_print(work);

    return work->call.caller_print &&
           *callers_place(work) == mix(work->call.caller_print, work->call.generation);
}

/* After its path has been matched. */
VERIFIED_ONCE int note_if_plain(struct work *work)
{
    u64 named = 0;

    if (!work)
        return 0;
    for (u32 kind = 0; kind < KIND_COUNT; kind++)
        for (u32 i = 0; i < RULE_WORDS; i++)
            named |= set_word(&work->matches[MATCH_CALLER], kind * CALLER_SETS + WHEN_PROGRAM, i) |
                     set_word(&work->matches[MATCH_CALLER], kind * CALLER_SETS + UNLESS_PROGRAM, i);
    if (!named && !work->scan.failed)
        *callers_place(work) = mix(work->call.caller_print, work->call.generation);
    return 0;
}

static __always_inline bool walk_caller(struct work *work)
{
    struct name *caller = &work->call.caller;

    if (work->call.caller_walked)
        return true;

    const struct file *exe = PROBE_CURRENT(mm, exe_file);
    const u64 mount = mount_of(PROBE(exe, f_path.mnt));
    /* A program with no name matches no path. */
    if (!mount_is_internal(mount) &&
        walk_name(work, caller, INPUT_CALLER, mount, (u64)PROBE(exe, f_path.dentry), WALK_FOREIGN))
        return false;
    if (caller->size)
        name_set_mode(work, caller, S_IFREG);
    work->call.caller_walked = true;
    return true;
}

/* It comes first, since a condition on the user sets the same bits. */
static __always_inline void match_own(struct work *work)
{
    struct decision *call = &work->call;

    if (call->flags & CALL_BY_VERSION)
        match_value(work, SUBJECT_CALLER, MATCH_CALLER, KEY_VERSION, &call->version,
                    sizeof(call->version));
    else if (call->flags & CALL_OWN_FILE)
        match_value(work, SUBJECT_CALLER, MATCH_CALLER, KEY_OWN, &call->version, 0);
    for (u32 i = 0; i < RULE_WORDS; i++)
        call->sparing[i] =
            set_word(&work->matches[MATCH_CALLER], KIND_FILE * CALLER_SETS + UNLESS_USER, i);
}

/* The running file and the user, for `when` and `unless`. */
VERIFIED_ONCE int match_caller(struct work *work)
{
    if (!work)
        return 1;
    const u32 uid = readable_task()->real_cred->euid.val;

    match_clear(work, MATCH_CALLER);
    match_own(work);
    if (work->call.caller.size && !work->call.caller_is_plain) {
        match_restart(work, SUBJECT_CALLER, MATCH_CALLER);
        match_feed(work, work->call.caller.offset, work->call.caller.size + 1);
        note_if_plain(work);
    }
    if (work->call.caller_digest_known)
        match_value(work, SUBJECT_CALLER, MATCH_CALLER, KEY_DIGEST, work->caller_digest, 32);
    match_value(work, SUBJECT_CALLER, MATCH_CALLER, KEY_USER, &uid, sizeof(uid));
    if (work->call.not_public)
        match_value(work, SUBJECT_CALLER, MATCH_CALLER, KEY_NOT_PUBLIC, &uid, 0);
    if (work->call.foreign)
        match_value(work, SUBJECT_CALLER, MATCH_CALLER, KEY_FOREIGN, &uid, 0);
    return 0;
}

/* Where the caller is not known, each condition on it goes against the agent. */
VERIFIED_ONCE int assume_worst_caller(struct work *work, const struct table_header *table)
{
    for (u32 i = 0; work && table && i < RULE_WORDS; i++) {
        const u64 allows = table->rules[KIND_NET].action[VERDICT_ALLOW][i];
        u64 *words = &work->matches[MATCH_CALLER].words[KIND_NET * CALLER_SETS * RULE_WORDS + i];

        words[WHEN_PROGRAM * RULE_WORDS] = words[WHEN_USER * RULE_WORDS] = ~allows;
        words[UNLESS_PROGRAM * RULE_WORDS] = words[UNLESS_USER * RULE_WORDS] = allows;
    }
    return 0;
}

/* Moves on to the next layer, and fixes the generation that its ruling will use. Returns false if
 * no more are to be asked. */
VERIFIED_ONCE int enter_layer(struct work *work, u32 kind)
{
    const u32 index = work ? work->call.next_layer : 0;

    if (!work || !index)
        return false;
    if (work->call.peer && agent_encloses(index, work->call.peer)) {
        work->call.spared = true;
        return false;
    }

    const struct agent *agent = agent_at(index);
    work->call.next_layer = 0;
    work->call.generation = agent ? *(volatile const u32 *)&agent->generation : 0;
    work->call.stamp = mix(work->call.stamp, work->call.generation);

    const struct table_header *table = table_header(work->call.generation);
    if (!table || !agent) {
        work->scan.failed = true;
        return true;
    }
    /* Whether a file may run is asked of the file rules too. */
    const u32 kinds = 1U << kind % KIND_COUNT | (kind == KIND_EXEC) << KIND_FILE;

    if ((table->caller_kinds & kinds) && work->call.callerless) {
        assume_worst_caller(work, table);
    } else if (table->caller_kinds & kinds) {
        if (table->flags & TABLE_DIGESTS)
            work->call.caller_digest_known = recall_running_digest(work->caller_digest);

        work->call.caller_is_plain = caller_is_plain(work);
        if (!work->call.caller_is_plain && !walk_caller(work))
            work->scan.failed = true;
        match_caller(work);
    }
    if (has_history(table) || (table->conditional_kinds & kinds))
        settle_conditions(work, table, index, kinds);
    work->call.next_layer = agent->parent;
    return true;
}

/* Apart from its callers, whose every branch the verifier would follow for each question. */
VERIFIED_ONCE u64 covering_word(struct work *work, const struct table_header *table, u32 question,
                                u32 word)
{
    return work && table ? covering_rules(table, &work->matches[MATCH_TARGET], question,
                                          at_most(word, RULE_WORDS - 1))
                         : 0;
}

/* Takes one word of the file rules that apply, and returns those that are not excused. */
static __always_inline u64 note_asking(struct work *work, const struct table_header *table, u64 i,
                                       u64 rules)
{
    const u64 known = table->flags & TABLE_ASKING ? ~0ULL : 0,
              reviewed = table->reviewed[i] & known;

    if (rules & reviewed)
        work->call.meets_review = true;
    if (work->call.flags & CALL_EXCUSED)
        rules &= ~reviewed;

    const u64 asking = rules & table->rules[KIND_FILE].action[VERDICT_ASK][i];
    work->call.asking[i] |= asking;
    if (asking & ~(table->together[i] & known))
        work->call.asks_apart = true;
    return rules;
}

static __always_inline u64 varying_rules(const struct rule_masks *masks, u64 i)
{
    return masks->has[WHEN_PROGRAM][i] | masks->has[UNLESS_PROGRAM][i] | masks->when_marked[i] |
           masks->unless_marked[i] | masks->budgeted[i];
}

VERIFIED_ONCE int word_ruling(struct work *work, const struct table_header *table, u32 question,
                              u32 word, u64 covering)
{
    const u64 i = at_most(word, RULE_WORDS - 1);

    if (!work || !table)
        return FLOOR_RULING(FLOOR_FAULT);
    const u32 kind = question_kind(question);
    const u64 unbudgeted =
        question == OP_DELETE && work->call.moves ? ~table->rules[KIND_FILE].budgeted[i] : ~0ULL;

    if (kind == KIND_FILE)
        work->call.own_mattered |= covering & work->call.sparing[i];
    work->call.varies |= !is_zero(covering & varying_rules(&table->rules[kind], i));
    covering &= ~table->rules[kind].conditional[i] | (work->applying[kind][i] & unbudgeted);
    if (kind == KIND_FILE)
        covering = note_asking(work, table, i, covering);
    return ruling_in_word(table, covering, ~0ULL, kind, i);
}

VERIFIED_ONCE int join_rulings(u32 so_far, u32 next)
{
    return add_ruling(so_far, next);
}

VERIFIED_ONCE int rule_on(struct work *work, u32 question)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;
    u32 ruling = NO_RULING;

    if (!work || !table)
        return FLOOR_RULING(FLOOR_FAULT);
    for (u32 i = 0; i < RULE_WORDS && i < table->rule_words; i++) {
        const u32 next =
            word_ruling(work, table, question, i, covering_word(work, table, question, i));

        ruling = i ? join_rulings(ruling, next) : next;
    }
    for (u32 i = 0; i < RULE_WORDS && i < table->rule_words && has_history(table); i++)
        note_effects(work, table, question, i,
                     covering_word(work, table, question_counted(question), i));
    ruling = ruling_or_default(table, question, ruling);
    if (RULING_VERDICT(ruling) == VERDICT_ASK && RULE_KIND(RULING_RULE(ruling)) != KIND_FILE)
        work->call.asks_apart = true;
    return ruling;
}

/* On a tie an outer layer's ask wins, so that the owner of the baseline is the one who answers. */
VERIFIED_ONCE int keep_stricter(struct outcome *outcome, u32 ruling, u32 generation)
{
    if (!outcome)
        return 1;
    const bool both_ask =
        RULING_VERDICT(ruling) == VERDICT_ASK && RULING_VERDICT(outcome->ruling) == VERDICT_ASK;

    if (!outcome->generation || both_ask ||
        stricter_ruling(outcome->ruling, ruling) != outcome->ruling)
        *outcome = (struct outcome){ruling, generation};
    return 0;
}

static __always_inline bool is_budgeted(const struct table_header *table, u32 rule)
{
    return RULE_KIND(rule) < KIND_COUNT &&
           table->rules[at_most(RULE_KIND(rule), KIND_COUNT - 1)]
                       .budgeted[at_most(RULE_NUMBER(rule) / 64, RULE_WORDS - 1)] >>
                   rule % 64 &
               1;
}

/* Adds one layer's ruling to the outcome. */
VERIFIED_ONCE int weigh(struct work *work, u32 ruling)
{
    if (!work)
        return 1;
    struct decision *call = &work->call;
    const struct table_header *table = table_header(call->generation);
    const u32 flags = table ? table->flags : 0;
    const u32 as_allow = ruling & ~RULING(3, 0);

    if (!table || work->scan.failed) {
        call->binding.ruling = FLOOR_RULING(FLOOR_FAULT) | (ruling & RULING_OP(7));
        call->binding.generation = call->generation ?: ~0U;
        return 0;
    }
    if (RULING_VERDICT(ruling) == VERDICT_ASK && (flags & TABLE_NO_ASK) &&
        (call->flags & CALL_NEEDS_NO_ANSWER) != CALL_NEEDS_NO_ANSWER)
        ruling = as_allow | RULING(VERDICT_DENY, 0) | RULING_UNASKED;
    if (RULING_VERDICT(ruling) != VERDICT_ALLOW && (flags & TABLE_AUDIT) &&
        !ruling_binds_in_audit(ruling)) {
        keep_stricter(&call->advisory, ruling, call->generation);
        ruling = as_allow;
    }
    if (RULING_VERDICT(ruling) == VERDICT_ASK && (call->flags & CALL_ASK_PASSES))
        ruling = as_allow;
    if (RULING_VERDICT(ruling) == VERDICT_ASK && is_budgeted(table, RULING_RULE(ruling)))
        ruling |= RULING_BUDGET;
    for (u32 i = 0; i < RULE_WORDS; i++) {
        call->asking_digest = mix(call->asking_digest, call->asking[i]);
        call->asking[i] = call->sparing[i] = 0;
    }
    call->table_flags |= flags;
    call->askers += RULING_VERDICT(ruling) == VERDICT_ASK;
    call->rule_asks |= RULING_VERDICT(ruling) == VERDICT_ASK && RULING_RULE(ruling) != RULE_DEFAULT;
    keep_stricter(&call->binding, ruling, call->generation);
    return 0;
}

static __always_inline void describe_outcome(struct work *work, const struct outcome *outcome)
{
    struct event *event = &work->event;

    event->op = RULING_OP_OF(outcome->ruling);
    event->verdict = RULING_VERDICT(outcome->ruling);
    event->rule = RULING_RULE(outcome->ruling);
    event->generation = outcome->generation;
    if (outcome->ruling & RULING_OF_OTHER)
        event->flags |= EVENT_SOURCE;
    if (outcome->ruling & RULING_UNASKED)
        event->reason = REASON_NO_ASK;
    if (work->call.askers > 1)
        event->flags |= EVENT_LAYERS;
    if (outcome->ruling & RULING_BUDGET) {
        event->flags |= EVENT_BUDGET;
        work->call.flags |= CALL_BY_EXTRA;
        work->call.digest_extra = (u64)outcome->generation << 16 | event->rule;
    } else if (event->verdict == VERDICT_ASK && !work->call.asks_apart) {
        event->flags |= EVENT_TOGETHER;
        work->call.flags |= CALL_BY_EXTRA;
        work->call.digest_extra = work->call.asking_digest;
    }
}

static __always_inline int let_pass(struct work *work)
{
    struct event *event = &work->event;

    event->verdict = VERDICT_ALLOW;
    if (work->call.advisory.generation) {
        describe_outcome(work, &work->call.advisory);
        event->flags |= EVENT_AUDIT;
    } else if (!work->call.marked && !(event->flags & EVENT_APPROVED) &&
               ((event->op == OP_READ && !(work->call.table_flags & TABLE_LOGS_READS)) ||
                (work->call.flags & CALL_UNREMARKABLE))) {
        if (!(event->flags & EVENT_FOUND))
            return 0;
        event->type = EVENT_EXISTED;
    }
    if ((work->call.flags & CALL_DEFERRED) || send_event(work) == 0)
        return 0;
    /* The loss that was counted stands for this refusal. */
    return event->type == EVENT_DECISION && (work->call.table_flags & TABLE_LOSSLESS) ? -EPERM : 0;
}

/* As the kernel would. Letting it try instead would race with an outsider that starts to listen. */
static __always_inline int refuse_connection(struct work *work)
{
    work->event.reason = REASON_NO_LISTENER;
    return -ECONNREFUSED;
}

VERIFIED_ONCE int conclude(struct work *work)
{
    if (!work)
        return -EPERM;
    const u32 ruling = work->call.binding.ruling;
    int result = -EACCES;

    /* No layer was asked, because each encloses both ends. */
    if (!work->call.binding.generation)
        return 0;
    describe_outcome(work, &work->call.binding);
    if ((work->call.flags & CALL_ONLY_ALLOW) &&
        (RULING_VERDICT(ruling) != VERDICT_ALLOW || work->call.advisory.generation))
        return result;

    if (RULING_VERDICT(ruling) == VERDICT_ALLOW)
        result = 0;
    else if ((work->call.flags & CALL_NO_LISTENER) && only_default_asks(work))
        result = refuse_connection(work);
    else if (RULING_VERDICT(ruling) == VERDICT_ASK)
        result = hold(work);
    else if (ruling_is_floor(ruling))
        result = floor_error(RULE_NUMBER(RULING_RULE(ruling)));

    for (u32 layer = 0; layer < MAX_LAYERS && layer < work->call.layers; layer++)
        result = apply_effects(work, layer, result);
    if (result >= 0)
        return let_pass(work);
    if (result != -ERESTARTNOINTR) {
        work->event.verdict = VERDICT_DENY;
        send_event(work);
    }
    return result;
}

/* A floor refusal of a call that has a target to record. */
VERIFIED_ONCE int refuse_call(struct work *work, u32 ruling, u32 op)
{
    if (!work)
        return -EPERM;
    work->event.op = op;
    work->event.verdict = VERDICT_DENY;
    work->event.rule = RULING_RULE(ruling);
    send_event(work);
    return floor_error(RULE_NUMBER(RULING_RULE(ruling)));
}
