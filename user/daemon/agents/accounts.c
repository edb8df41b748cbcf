// SPDX-License-Identifier: Apache-2.0
#include "daemon/agents/accounts.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/places.h"
#include "base/text.h"

#include <fcntl.h>

#define SAVED_FILE "shares.json"
#define MAX_SAVED_BYTES (64U << 20)

struct owner {
    TAILQ_ENTRY(owner) link;
    struct usage usage;
    char name[];
};

static TAILQ_HEAD(, owner) owners = TAILQ_HEAD_INITIALIZER(owners);
static struct account accounts[MAX_AGENTS];
static json_t *saved_agents; /* by name, until those have been restored */

static struct usage *usage_of_owner(const char *name)
{
    list_foreach(owner, &owners)
        if (streq(owner->name, name))
            return &owner->usage;

    struct owner *owner = calloc(1, sizeof(*owner) + strlen(name) + 1);
    if (!owner)
        out_of_memory();
    memcpy(owner->name, name, strlen(name) + 1);
    TAILQ_INSERT_TAIL(&owners, owner, link);
    return &owner->usage;
}

struct usage *usage_of_user(uid_t uid)
{
    char name[32];

    (void)snprintf(name, sizeof(name), "user %u", uid);
    return usage_of_owner(name);
}

struct account *account_of(const struct attachment *agent)
{
    struct account *account = &accounts[agent->index];

    if (account->serial == agent->serial && account->owner)
        return account;

    const char *space = json_optional(json_object_get(agent->spec.pod, "item"), "namespace");
    const json_t *saved = json_object_get(saved_agents, agent->spec.name);
    *account =
        (struct account){.serial = agent->serial,
                         .owner = space ? usage_of_owner(space) : usage_of_user(agent->spec.owner)};
    for (int i = 0; i < SHARES; i++)
        account->used[i].settled = json_number_value(json_array_get(saved, i));
    return account;
}

void visit_usages(void (*visit)(struct usage *usage, double value), double value)
{
    list_foreach(owner, &owners)
        visit(&owner->usage, value);
    for (struct account *account = accounts; account < accounts + MAX_AGENTS; account++)
        for (int i = 0; account->owner && i < SHARES; i++)
            visit(&account->used[i], value);
}

void accounts_load(void)
{
    auto_close int dir = open_directory(place(PLACE_STATE));
    json_auto_t *saved = NULL;

    (void)read_json_at(dir, SAVED_FILE, MAX_SAVED_BYTES, 0, &saved);
    json_foreach_member(name, bytes, json_object_get(saved, "owners"))
        usage_of_owner(name)->settled = json_number_value(bytes);
    saved_agents = json_incref(json_object_get(saved, "agents"));
}

static json_t *bytes_of(const struct usage *usage)
{
    return json_integer((json_int_t)usage_total(usage));
}

/* An owner whose use has faded away is left out, and so is forgotten at the next start. */
void accounts_save(void)
{
    auto_close int dir = open_directory(place(PLACE_STATE));
    json_auto_t *saved = json_pack("{si s{} s{}}", "version", 1, "owners", "agents");

    list_foreach(agent, &attached) {
        json_t *used = json_array();

        for (int i = 0; i < SHARES; i++)
            (void)json_array_append_new(used, bytes_of(&account_of(agent)->used[i]));
        (void)json_object_set_new(json_object_get(saved, "agents"), agent->spec.name, used);
    }
    list_foreach(owner, &owners)
        if (usage_total(&owner->usage) >= 1)
            (void)json_object_set_new(json_object_get(saved, "owners"), owner->name,
                                      bytes_of(&owner->usage));
    json_decref(TAKE_PTR(saved_agents));
    (void)replace_json_at(dir, SAVED_FILE, saved, false);
}
