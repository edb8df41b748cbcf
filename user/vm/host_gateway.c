// SPDX-License-Identifier: Apache-2.0
/* The VM's gateway, with the host as its daemon. Marks are set on both sides: the guest's kernel
 * must have one before the text that caused it gets there, and a request is judged under those that
 * the guest's kernel has set. */
#include "vm/host.h"

#include "base/file.h"
#include "base/text.h"
#include "client/lone_gateway.h"
#include "keeper/variables.h"
#include "vm/protocol.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sodium/randombytes.h>
#include <sodium/utils.h>

static struct {
    pid_t child;
    u64 talk, waiter;
    struct sockaddr_in address;
    json_t *origins;         /* of the connections that it has not asked about, by their ports */
    json_t *subjects;        /* of its visits, by their numbers */
    json_t *request, *reply; /* that wait for the guest */
    struct open_calls calls;
    json_int_t visits;
    char seed[SHA256_HEX + 1];
} gateway;

bool host_has_mark(u64 id)
{
    for (size_t i = 0; i < MAX_AGENT_MARKS; i++)
        if (host.judge.marks[0][i] == id)
            return true;
    return false;
}

static size_t count_marks(void)
{
    size_t count = 0;

    while (count < MAX_AGENT_MARKS && host.judge.marks[0][count])
        count++;
    return count;
}

/* Only those that a rule sets, or a guest could leave no room for a guardrail's. */
void take_guests_mark(u64 id)
{
    vec_foreach(rule, &host.policy->rules)
        if (rule->mark && name_id(rule->mark) == id && !host_has_mark(id) &&
            count_marks() < MAX_AGENT_MARKS) {
            host.judge.marks[0][count_marks()] = id;
            void_gateways_approvals();
        }
}

static bool guest_can_mark(void)
{
    vec_foreach(rule, &host.policy->rules)
        if (rule->mark)
            return true;
    return false;
}

static json_t *name_marks(void)
{
    json_t *names = json_array();

    vec_foreach(rule, &host.policy->rules)
        if (rule->mark && host_has_mark(name_id(rule->mark)))
            append_item(names, json_string(rule->mark));
    vec_foreach(guardrail, &host.policy->guardrails)
        if (guardrail->mark && host_has_mark(name_id(guardrail->mark)))
            append_item(names, json_string(guardrail->mark));
    return names;
}

static void exchange_marks(reply_taker *then)
{
    ask_guest_json(json_pack("{ss ss so}", "do", "marks", "name", host.name, "set", name_marks()),
                   0, then);
}

/* Returns whether the guest has the host's. */
static bool take_marks(const json_t *reply)
{
    const json_t *ids = json_object_get(reply, "marks");

    json_foreach_item(id, ids)
        take_guests_mark(strtoull(json_string_value(id) ?: "", NULL, 16));
    if (!ids)
        host_fail("the VM was ended, since a mark could not be set in it");
    return ids != NULL;
}

void tell_gateway(json_t *notice)
{
    talk_send(talk_numbered(gateway.talk), notice);
}

static void send_reply(u64 client, json_t *marks)
{
    json_auto_t *reply = TAKE_PTR(gateway.reply);

    if (take_marks(marks) && reply)
        tell_gateway(json_incref(reply));
}

static json_t *take_origin(const json_t *request)
{
    json_auto_t *port = json_sprintf("%s %llu", json_text(request, "address"),
                                     json_count(request, "port")),
                *visit = json_sprintf("%lld", ++gateway.visits);
    json_t *origin = json_incref(json_object_get(gateway.origins, json_string_value(port)));

    if (!origin)
        return json_object();
    (void)json_object_del(gateway.origins, json_string_value(port));
    set_member(origin, "visit", json_integer(gateway.visits));
    set_member(gateway.subjects, json_string_value(visit),
               json_pack("{s{sO sO sO*}}", "process", "pid", json_object_get(origin, "pid"), "uid",
                         json_object_get(origin, "uid"), "exe",
                         json_object_get(origin, "program")));
    return origin;
}

/* The guest sees this folder, and cannot change it. */
static void take_ready(const json_t *request)
{
    static const char *const names[] = {OWN_AUTHORITIES, ALL_AUTHORITIES};
    int r = 0;

    for (size_t i = 0; r == 0 && i < COUNT_OF(names); i++) {
        const char *text = json_text(json_object_get(request, "files"), names[i]);

        r = replace_file_at(host.trust_folder, names[i], text, strlen(text), false);
    }
    if (r < 0)
        host_fail("cannot write the gateway's authority for the VM: %s", strerror(-r));
    else
        talk_send(talk_numbered(EXCHANGE(gateway.waiter, 0)),
                  json_pack("{sO*}", "variables", json_object_get(request, "variables")));
}

static json_t *policies_now(void)
{
    return json_pack("{s[I] s[s]}", "stamp", (json_int_t)host.revision, "policies",
                     host.policy_text);
}

static json_t *judge(json_t *request, const json_t *subject)
{
    auto_buf struct buf members = {};
    json_t *reply = NULL;
    struct error error;

    if (subject)
        put_json_members(&members, subject);
    host.judge.subject = buf_text(&members);
    if (lone_gateway_serve(&host.judge, request, &reply, &error) < 0)
        host_fail("%s", error.text);
    host.judge.subject = NULL;
    if (streq(json_text(reply, "outcome"), "hold"))
        hold_for_gateway(request, reply);
    else if (streq(json_text(reply, "outcome"), "deny") && json_count(reply, "id"))
        note_refusal(last_recorded_call(json_optional(reply, "message")));
    return reply;
}

/* NULL if none is due. */
static json_t *reply_to(json_t *request)
{
    const char *action = json_text(request, "do");
    const json_t *stamp = json_object_get(request, "stamp");
    json_auto_t *visit = json_sprintf("%llu", json_count(request, "visit"));

    if (stamp && (u64)json_integer_value(json_array_get(stamp, 0)) != host.revision)
        return policies_now();
    if (streq(action, "origin"))
        return take_origin(request);
    if (streq(action, "settle") && !json_optional(request, "via")) {
        withdraw_from_gateway(json_count(request, "id") ?: ~0ULL);
        return json_object();
    }
    if (streq(action, "ready") && !json_optional(request, "error"))
        take_ready(request);
    if (streq(action, "left"))
        (void)json_object_del(gateway.subjects, json_string_value(visit));
    return judge(request, json_object_get(gateway.subjects, json_string_value(visit)));
}

static void serve(json_t *request)
{
    const size_t marks = count_marks();
    json_t *reply = reply_to(request);

    if (reply && count_marks() > marks) {
        void_gateways_approvals();
        json_decref(EXCHANGE(gateway.reply, reply));
        exchange_marks(send_reply);
    } else if (reply) {
        tell_gateway(reply);
    }
}

static void serve_with_marks(u64 client, json_t *marks)
{
    json_auto_t *request = TAKE_PTR(gateway.request);

    if (take_marks(marks) && request)
        serve(request);
}

static void record_last(void *unused, json_t *request)
{
    json_decref(reply_to(request));
}

/* TALK may be NULL. */
static void end_process(struct talk *talk)
{
    struct wire none = {.in = -EBADF};

    lone_gateway_end(EXCHANGE(gateway.child, 0), talk ? &talk->wire : &none, &gateway.calls,
                     record_last, NULL);
}

/* It waits for each reply, so nothing else comes meanwhile. One that has died is started again for
 * the next connection. */
static void hear_gateway(struct talk *talk, const char *line, size_t size)
{
    json_auto_t *request = line ? json_loadb(line, size, 0, NULL) : NULL;
    const char *action = json_text(request, "do");

    if (open_calls_keep(&gateway.calls, request, line, size))
        return;
    if (!line) {
        end_process(talk);
        json_decref(TAKE_PTR(gateway.request));
        json_decref(TAKE_PTR(gateway.reply));
        withdraw_from_gateway(0);
    } else if ((streq(action, "judge") || streq(action, "marks")) && guest_can_mark()) {
        json_decref(EXCHANGE(gateway.request, json_incref(request)));
        exchange_marks(serve_with_marks);
    } else {
        serve(request);
    }
    if (gateway.waiter && (!line || host.has_failed)) {
        turn_down(EXCHANGE(gateway.waiter, 0), -EIO,
                  host.has_failed ? host.failure.text : "the gateway did not start");
        host.is_failure_told = true;
    }
}

/* Anyone on the host can connect to it, but it serves only what has an origin. */
static int start_process(struct error *error)
{
    auto_close int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    json_auto_t *job = policies_now();
    int fd = -EBADF;

    gateway.address = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(listener, (struct sockaddr *)&gateway.address, sizeof(gateway.address)) < 0 ||
        listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&gateway.address,
                    &(socklen_t){sizeof(gateway.address)}) < 0)
        return fail(error, negative_errno(),
                    "cannot make the VM's gateway listen on 127.0.0.1: %m");
    (void)json_object_update_new(job, json_pack("{ss ss sb}", "seed", gateway.seed, "folder",
                                                GUEST_TRUST_FOLDER, "has_keeper", true));

    const int r = lone_gateway_start(job, listener, host.door, &gateway.child, &fd, error);
    const struct talk *talk = r < 0 ? NULL : talk_new(host.loop, fd, hear_gateway);
    gateway.talk = talk ? talk->number : 0;
    (void)json_object_clear(gateway.origins);
    (void)json_object_clear(gateway.subjects);
    return r ?: talk ? 0 : fail(error, -EMFILE, "cannot wait for the VM's gateway: %m");
}

void start_gateway_for(u64 client)
{
    struct error error;
    const int r = !host.policy || gateway.child ? fail(&error, -EINVAL, "a VM has one gateway")
                                                : start_process(&error);

    if (r < 0)
        turn_down(client, r, error.text);
    else
        gateway.waiter = client;
}

void lead_to_gateway(u32 stream, json_t *origin)
{
    json_auto_t *owned = origin;
    auto_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in own = {};
    struct error error;

    if (!gateway.child && start_process(&error) < 0)
        return host_fail("%s", error.text);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
    if ((connect(fd, (struct sockaddr *)&gateway.address, sizeof(gateway.address)) < 0 &&
         errno != EINPROGRESS) ||
        getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)}) < 0)
        return mux_close(&host.mux, stream);

    json_auto_t *port = json_sprintf("%s %u", inet_ntoa(own.sin_addr), ntohs(own.sin_port));
    set_member(gateway.origins, json_string_value(port), json_incref(owned));
    mux_attach(&host.mux, stream, TAKE_FD(fd), NULL, NULL);
}

void gateway_begin(void)
{
    u8 bytes[SHA256_BYTES];

    gateway.origins = json_object();
    gateway.subjects = json_object();
    randombytes_buf(bytes, sizeof(bytes));
    (void)sodium_bin2hex(gateway.seed, sizeof(gateway.seed), bytes, sizeof(bytes));
}

void gateway_end(void)
{
    end_process(talk_numbered(gateway.talk));
    json_decref(gateway.origins);
    json_decref(gateway.subjects);
    json_decref(gateway.request);
    json_decref(gateway.reply);
    memset(&gateway, 0, sizeof(gateway));
}
