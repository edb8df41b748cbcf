// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Only the daemon can read an agent's resolv.conf. A call that may depend on what it has not read
 * yet waits for it, and with no daemon goes by what was last read. */
#include "core/event.h"
#include "core/hold.h"
#include "core/nest.h"
#include "net/listener.h"
#include "net/names.h"

#define SURVEY_PATIENCE_NS (5 * NSEC_PER_SEC)
#define SURVEY_INTERVAL_NS NSEC_PER_SEC

VERIFIED_ONCE int is_resolver(const struct endpoint *at, u32 agent)
{
    const struct resolvers *known = resolvers_of(agent);

    if (!at || !known || at->port != bpf_htons(DNS_PORT))
        return false;
    for (u32 i = 0; i < MAX_RESOLVERS && i < known->address_count; i++)
        if (same_address(at->address, known->addresses[i]))
            return true;
    return false;
}

static __always_inline bool is_surveyed(u32 agent, u32 namespace)
{
    const struct resolvers *known = resolvers_of(agent);

    for (u32 i = 0; known && i < SURVEYED_NAMESPACES; i++)
        if (known->namespaces[i] == namespace)
            return true;
    return false;
}

/* An agent could put any hosts file in a sandbox of its own. */
static __always_inline u32 namespace_to_survey(void)
{
    const struct nest *nest = any_nests() ? nest_at(owner_of_callers_mounts()) : NULL;
    u32 own = readable_task()->nsproxy->mnt_ns->ns.inum;

    barrier_var(own); /* or one instruction would load both, which the verifier refuses */
    return nest ? nest->home_inode : own;
}

/* A stranger on port 53 may be a new resolver, but cannot have the files read again and again. */
VERIFIED_ONCE int await_survey(u32 index, u32 stranger)
{
    const u32 namespace = namespace_to_survey();
    struct agent *agent = agent_at(index);
    const bool surveyed = is_surveyed(index, namespace);

    if (!agent || (surveyed && !stranger))
        return 0;

    const u64 now = bpf_ktime_get_boot_ns();
    if ((surveyed && now < agent->surveyed_ns + SURVEY_INTERVAL_NS) || !daemon_is_alive(now))
        return 0;

    const u64 asked = __sync_val_compare_and_swap(&agent->survey_asked_ns, 0, now);
    if (!asked && send_notice(index, EVENT_SURVEY, namespace)) {
        agent->survey_asked_ns = 0;
        return 0;
    }
    return now < (asked ?: now) + SURVEY_PATIENCE_NS && prepare_restart() ? -ERESTARTNOINTR : 0;
}

VERIFIED_ONCE int classify_destination(u64 sock, const struct endpoint *to, u32 agent)
{
    if (!to)
        return 0;
    const bool dns = to->port == bpf_htons(DNS_PORT);

    if (!dns && is_loopback(to))
        return 0;
    const int waits = await_survey(agent, dns && !is_resolver(to, agent));
    if (waits || !dns)
        return waits;
    /* A resolver of the agent's own is one more of its listeners, and is not believed. */
    return is_resolver(to, agent) &&
           !(is_loopback(to) && agent_encloses(agent, sole_owner(listener_agent(sock, to))));
}
