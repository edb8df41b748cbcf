// SPDX-License-Identifier: Apache-2.0
/* Refusals, the guest's and the host's own. A person can save a rule by the id of one, and that
 * outlasts the VM. So an id stands only for what it stood for when the host first heard of it. */
#include "vm/host.h"

#include "base/text.h"

#define KEPT_REFUSALS 64
#define MAX_KNOWN_IDS 65536
/* The guest numbers its own by its log. */
#define FIRST_REFUSAL_ID 1000001

static json_t *own;
static json_t *digests; /* of the guest's, by id */
static u64 own_count, highest_id;

void refusals_begin(void)
{
    own = json_array();
    digests = json_object();
}

void refusals_done(void)
{
    json_decref(TAKE_PTR(own));
    json_decref(TAKE_PTR(digests));
    own_count = highest_id = 0;
}

static bool is_liftable(const char *name)
{
    vec_foreach(rule, &host.policy->rules)
        if (streq(rule->name, name))
            return rule_is_liftable(rule);
    return streq(name, "default");
}

/* These decide where a rule is saved, and what else an approval brings. */
void vouch_for(json_t *call)
{
    static const char *const settings[] = {"workspace", "home", "project", "scope", "person", NULL};

    if (!json_is_object(call) || !host.policy)
        return;
    remove_members(call, TEXTS("fix", "offered", "follows", "also", "branch", "ssh_agent", "layer",
                               "standing"));
    remove_members(call, settings);
    copy_members(call, host.setting, settings);
    if (!is_liftable(json_text(call, "rule")))
        (void)json_object_del(call, "liftable");
    set_member(call, "agent", json_string(host.name));
}

static bool is_as_first_told(const json_t *refusal, u64 id)
{
    json_auto_t *key = json_sprintf("%llu", id), *meaning = json_object();
    char digest[SHA256_HEX + 1];

    copy_members(meaning, refusal, TEXTS("op", "target", "rule", "argv", "offer", "needs_allow"));
    if (json_digest(meaning, digest) < 0)
        return false;
    /* An id stands for earlier refusals that are like it too, so none can be slipped in. */
    if (id > highest_id && json_object_size(digests) < MAX_KNOWN_IDS) {
        highest_id = id;
        set_member(digests, json_string_value(key), json_string(digest));
    }
    return streq(json_text(digests, json_string_value(key)), digest);
}

bool take_refusal(json_t *refusal)
{
    const u64 id = json_count(refusal, "id");

    if (!id || id >= FIRST_REFUSAL_ID)
        return false;
    vouch_for(refusal);
    if (!is_as_first_told(refusal, id))
        remove_members(refusal, TEXTS("liftable", "offer"));
    return true;
}

void note_refusal(json_t *call)
{
    json_auto_t *owned = call;

    if (json_flag(owned, "quiet"))
        return;
    own_count++;
    json_foreach_item(known, own)
        if (streq(json_text(known, "target"), json_text(owned, "target")) &&
            streq(json_text(known, "rule"), json_text(owned, "rule")))
            return set_count(known, "count", json_count(known, "count") + 1);
    if (json_array_size(own) == KEPT_REFUSALS)
        (void)json_array_remove(own, 0);
    (void)json_object_update_new(
        owned,
        json_pack("{sI si}", "id", (json_int_t)(FIRST_REFUSAL_ID - 1 + own_count), "count", 1));
    append_item(own, json_incref(owned));
    tell_runner(json_pack("{sO}", "refusal", owned));
}

void add_own_refusals(json_t *reply)
{
    json_t *all = json_array();

    json_foreach_item(refusal, json_object_get(reply, "refusals")) {
        if (take_refusal(refusal))
            append_item(all, json_incref(refusal));
    }
    (void)json_array_extend(all, own);
    set_member(reply, "refusals", all);
    set_count(reply, "refused", json_count(reply, "refused") + own_count);
}
