// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/event.h"

VERIFIED_ONCE int floor_error(u32 floor)
{
#define X(constant, name, error, explanation)    \
    if ((error) != EPERM && floor == (constant)) \
        return -(error);
    FLOOR_TABLE(X)
#undef X
    return -EPERM;
}

/* Appends bytes of the input, and a NUL. */
VERIFIED_ONCE int append_text(struct work *work, u32 offset, u32 size)
{
    if (!work)
        return 1;
    const u64 length = at_most(size, MAX_PATH_BYTES);
    u8 *text = &work->text[at_most(work->event.text_size, EVENT_TEXT_MAX)];

    bpf_probe_read_kernel(text, length, input_at(work, offset));
    text[length] = '\0';
    work->event.text_size += length + 1;
    return 0;
}

/* Each time that the daemon goes round the ring, an agent may put in as much as is still free. So
 * however many flood it, some is left for one that does not; and twice that for a prompt. */
VERIFIED_ONCE int take_ring_share(struct agent *agent, u32 size, u32 urgent)
{
    const u64 consumer = bpf_ringbuf_query(&events, BPF_RB_CONS_POS);
    const u64 producer = bpf_ringbuf_query(&events, BPF_RB_PROD_POS);
    const u64 room = RING_BYTES - at_most(producer - consumer, RING_BYTES);

    if (!agent)
        return false;
    if (consumer >= agent->lap_end) {
        agent->lap_end = producer;
        agent->lap_bytes = 0;
    }
    if (agent->lap_bytes + size > (urgent ? 2 * room : room))
        return false;
    __sync_fetch_and_add(&agent->lap_bytes, size);
    return true;
}

static __always_inline int output(struct event *event, u64 size, bool urgent)
{
    struct agent *agent = agent_at(event->agent);

    if (!agent || (agent->flags & AGENT_CANARY))
        return 0;
    if (!event->generation)
        event->generation = agent->generation;
    if (put_in_ring(agent, event, size, urgent) == 0)
        return 0;
    /* A call that cannot be held is refused, and that refusal is what gets counted. */
    if ((event->type == EVENT_DECISION || event->type == EVENT_MARK) &&
        !(event->flags & EVENT_HELD))
        __sync_fetch_and_add(&agent->lost, event->count);
    return 1;
}

VERIFIED_ONCE int send_event(struct work *work)
{
    if (!work)
        return 1;
    work->event.agent = work->call.agent;
    work->event.count = 1;
    describe_current(&work->event);
    return output(&work->event,
                  sizeof(work->event) + at_most(work->event.text_size, EVENT_TEXT_MAX),
                  (work->event.flags & EVENT_HELD) || work->event.type == EVENT_REVIEW);
}

static __always_inline struct event floor_event(u32 agent, u32 floor, u32 call, u64 detail)
{
    return (struct event){
        .type = EVENT_DECISION,
        .op = OP_SYSTEM,
        .verdict = VERDICT_DENY,
        .rule = RULE_FLOOR(floor),
        .call = call,
        .detail = detail,
        .agent = agent,
        .count = 1,
    };
}

static __always_inline int send_refusal(u32 agent, u32 floor, u32 call, u64 detail, u16 flags)
{
    struct event event = floor_event(agent, floor, call, detail);

    event.flags = flags;
    describe_current(&event);
    output(&event, sizeof(event), false);
    return floor_error(floor);
}

VERIFIED_ONCE int report_packet(u32 agent, u32 floor, u32 call, u64 detail)
{
    struct event event = floor_event(agent, floor, call, detail);

    event.time_ns = bpf_ktime_get_boot_ns();
    return output(&event, sizeof(event), false);
}

VERIFIED_ONCE int send_notice(u32 agent, u32 type, u64 detail)
{
    struct event event = {.type = type, .agent = agent, .detail = detail, .count = 1};

    describe_current(&event);
    return output(&event, sizeof(event), true);
}

VERIFIED_ONCE int refuse(u32 agent, u32 floor, u32 call, u64 detail)
{
    return send_refusal(agent, floor, call, detail, 0);
}

VERIFIED_ONCE int report_unjudged(u32 agent, u32 flags)
{
    return send_refusal(agent, FLOOR_FAULT, CALL_NONE, 0, flags);
}

/* What is counted here and not sent, the daemon collects. */
VERIFIED_ONCE int refuse_probe(u32 index, u32 floor, u32 call, u32 detail, u32 slot)
{
    struct agent *agent = agent_at(index);
    const u64 now = bpf_ktime_get_boot_ns();

    if (!agent)
        return floor_error(floor);
    struct probe *probe = &agent->probes[slot % PROBE_SLOTS];

    if (probe->sent_ns && now - probe->sent_ns < NSEC_PER_SEC) {
        __sync_fetch_and_add(&probe->count, 1);
        return floor_error(floor);
    }
    probe->floor = floor;
    probe->call = call;
    probe->detail = detail;
    probe->sent_ns = now;
    return send_refusal(index, floor, call, detail, EVENT_PROBE);
}
