// SPDX-License-Identifier: Apache-2.0
#include "cli/questions.h"

#include "base/text.h"
#include "base/time.h"
#include "cli/consent.h"
#include "cli/refusals.h"
#include "policy/lang/words.h"

static const char *const durations[] = {"once", "agent", "always"};

/* In all that the prompt says of what they would do. */
static bool are_alike(const json_t *one, const json_t *two)
{
    static const char *const keys[] = {"op",         "target",  "rule",   "layer",   "arguments",
                                       "argv",       "also",    "change", "suspect", "renamed_from",
                                       "renamed_to", "link_to", NULL};

    if (!same_members(one, two, keys))
        return false;
    return one == two ||
           (!json_object_get(one, "argv_bytes") && !json_object_get(two, "argv_bytes") &&
            (!streq(json_text(one, "op"), "exec") ||
             streq(json_text(one, "folder"), json_text(two, "folder"))));
}

size_t count_alike(const struct run *run, const json_t *call)
{
    size_t count = 0;

    json_foreach_item(other, run->questions)
        count += are_alike(call, other);
    return count;
}

bool rule_for_question(const struct run *run, struct arena *arena, const json_t *call,
                       struct proposal *ret)
{
    return run->project.may_save &&
           proposal_for(arena, call, json_optional(call, "offered") ?: json_text(call, "target"),
                        ret);
}

static int send_one(u64 id, bool allow, enum reach_of_answer reach, const char *comment,
                    struct error *error)
{
    auto_connection struct connection connection = NO_CONNECTION;

    return connect_to(&connection, CONTROL_SOCKET, error)
               ?: send_answer(&connection, id, allow, durations[reach], comment, error);
}

/* The first may have settled the others already. */
static int answer_alike(struct run *run, const json_t *call, bool allow, enum reach_of_answer reach,
                        const char *comment, struct error *error)
{
    const int r = send_one(json_count(call, "id"), allow, reach, comment, error);

    for (size_t i = json_array_size(run->questions); r == 0 && i-- > 0;) {
        const json_t *other = json_array_get(run->questions, i);

        if (!are_alike(call, other))
            continue;
        if (other != call)
            (void)send_one(json_count(other, "id"), allow, FOR_THIS_CALL, comment,
                           &(struct error){});
        if (allow)
            consent_to(run, other, reach);
        (void)json_array_remove(run->questions, i);
    }
    return r;
}

static int let_go_on(const struct run *run, const json_t *call)
{
    return run_asks(run,
                    json_pack("{ss sI}", "do", "stage", "id", (json_int_t)json_count(call, "id")),
                    &(struct error){});
}

/* The daemon holds the approved call until then. A new policy ends that by itself. */
static int grant_offer(struct run *run, const json_t *call, enum op op, struct error *error)
{
    auto_arena struct arena arena = {};
    const char *folder = as_literal(&arena, from_lossless(&arena, json_text(call, "offered")));
    const int r = *folder ? run_add_rule(run, &(struct proposal){op, folder, NULL, true}, NULL,
                                         FOR_THIS_AGENT, error)
                          : 0;

    (void)let_go_on(run, call);
    return r;
}

int approve_question(struct run *run, const json_t *call, enum reach_of_answer reach,
                     struct error *error)
{
    json_auto_t *kept = json_incref((json_t *)call);
    auto_arena struct arena arena = {};
    struct proposal proposal;
    const bool has_rule = rule_for_question(run, &arena, kept, &proposal);

    if (reach == FOR_GOOD && !has_rule)
        return fail(error, -EINVAL, "No rule can be saved for this.");

    const int r = answer_alike(run, kept, true, reach, NULL, error);
    if (r == 0 && reach != FOR_GOOD && json_flag(kept, "offer"))
        return grant_offer(run, kept, op_of_offer(kept), error);
    return r < 0 || reach == FOR_THIS_CALL || !has_rule
               ? r
               : run_add_rule(run, &proposal, NULL, reach, error);
}

int deny_question(struct run *run, const json_t *call, const char *reason, struct error *error)
{
    json_auto_t *kept = json_incref((json_t *)call);

    return answer_alike(run, kept, false, FOR_THIS_CALL, reason, error);
}

/* A lookup's rule has a port that was guessed. The connection has the real one. */
static int approve_sequel(struct run *run, const json_t *call, const json_t *consent,
                          struct error *error)
{
    const enum reach_of_answer reach = json_count(consent, "reach");
    const bool corrects = streq(json_text(consent, "op"), "resolve") && json_optional(call, "host");
    auto_arena struct arena arena = {};
    struct proposal proposal, guess;
    const int r =
        send_one(json_count(call, "id"), true, reach,
                 arena_printf(&arena, "follows from %llu", json_count(consent, "id")), error);

    if (r < 0 || json_optional(call, "offered"))
        return r ?: grant_offer(run, call, OP_WRITE, error);
    if (reach == FOR_THIS_CALL || !rule_for_question(run, &arena, call, &proposal))
        return 0;
    return run_add_rule(run, &proposal,
                        corrects && rule_for_question(run, &arena, consent, &guess) ? &guess : NULL,
                        reach, error);
}

/* Only where a built-in rule asks, and about a write in place. */
static bool try_staging(struct run *run, const json_t *call)
{
    const char *rule = json_text(call, "rule");
    bool is_staged = false;

    if (!streq(json_text(call, "op"), "write") || json_object_get(call, "renamed_from") ||
        json_object_get(call, "link_to") ||
        (!streq(rule, "repository-links") && !streq(rule, "repository-hooks")))
        return false;
    if (act_as(&run->launch.account))
        is_staged =
            stage_file(&run->staging, from_lossless(run->staging.arena, json_text(call, "target")));
    return stop_acting_as_invoker() && is_staged && let_go_on(run, call) == 0;
}

void question_arrives(struct run *run, json_t *call, bool may_answer)
{
    json_auto_t *owned = call;

    if (json_find(run->questions, "id", json_count(owned, "id")) || try_staging(run, owned))
        return;
    if (act_as(&run->launch.account))
        explore_call(run, owned);
    (void)stop_acting_as_invoker();

    const json_t *consent = may_answer ? find_consent(run, owned) : NULL;
    if (consent && approve_sequel(run, owned, consent, &(struct error){}) == 0)
        return;
    set_member(owned, "may_answer", json_boolean(may_answer));
    set_count(owned, "deadline", boot_ns() + json_count(owned, "seconds_left") * NSEC_PER_SEC);
    append_item(run->questions, TAKE_PTR(owned));
}

void question_is_settled(struct run *run, u64 id, bool is_allowed)
{
    json_auto_t *call = json_incref(json_find(run->questions, "id", id));

    remove_found(run->questions, "id", id);
    if (is_allowed && json_flag(call, "offer"))
        (void)grant_offer(run, call, op_of_offer(call), &(struct error){});
}
