// SPDX-License-Identifier: Apache-2.0
#include "audit/decision.h"

#include "audit/log.h"
#include "base/text.h"

#include <arpa/inet.h>

/* The text after its first NUL-ended part. */
static const char *second_part(const struct event *event, size_t *ret_size)
{
    const size_t first = strnlen(event_text(event), event->text_size);
    const size_t skipped = first + (first < event->text_size);

    *ret_size = event->text_size - skipped;
    return event_text(event) + skipped;
}

static void put_call(struct buf *out, const struct event *event)
{
    static const char *const texts[CALL_COUNT] = {
#define X(constant, text) [constant] = (text),
        CALL_TABLE(X)
#undef X
    };
    const char *text = texts[event->call < CALL_COUNT ? event->call : CALL_NONE];

    buf_puts(out, *text ? text : "a call that could not be judged");
    if (ends_with(text, " "))
        buf_printf(out, event->call == CALL_IOCTL ? "%#llx" : "%llu", event->detail);
}

static void put_path(struct buf *out, const struct event *event, bool second)
{
    size_t size = event->text_size;
    const char *text = second ? second_part(event, &size) : event_text(event);

    buf_put(out, text, strnlen(text, size));
}

static void put_command(struct buf *out, const struct event *event)
{
    size_t size;
    const char *argv = second_part(event, &size);

    put_shell_word(out, event_text(event), strnlen(event_text(event), event->text_size));
    for (size_t at = strnlen(argv, size) + 1, length; at < size; at += length + 1) {
        length = strnlen(argv + at, size - at);
        buf_putc(out, ' ');
        put_shell_word(out, argv + at, length);
    }
    if (event->detail > size)
        buf_printf(out, " # and %llu more bytes of arguments", event->detail - size);
}

static void put_address(struct buf *out, const struct event *event)
{
    const u8 *key = (const u8 *)event_text(event);
    char address[INET6_ADDRSTRLEN] = "";

    if (event->text_size < 8 || (key[0] != KEY_TCP && key[0] != KEY_UDP)) {
        buf_puts(out, "unix:");
        put_path(out, event, false);
        return;
    }

    const bool ipv6 = key[1] == 6 && event->text_size >= 20;
    const u8 *port = key + (ipv6 ? 18 : 6);
    (void)inet_ntop(ipv6 ? AF_INET6 : AF_INET, key + 2, address, sizeof(address));
    buf_puts(out, key[0] == KEY_UDP ? "udp://" : "");
    buf_puts(out, ipv6 ? "[" : "");
    buf_puts(out, address);
    buf_puts(out, ipv6 ? "]:" : ":");
    buf_put_number(out, port[0] << 8 | port[1]);
}

void put_target(struct buf *out, const struct event *event)
{
    if (event->form == TARGET_PATH)
        put_path(out, event, event->flags & EVENT_SOURCE);
    else if (event->form == TARGET_COMMAND)
        put_command(out, event);
    else if (event->form == TARGET_ADDRESS)
        put_address(out, event);
    else
        put_call(out, event);
}

void put_words(struct buf *out, const char *words, size_t size)
{
    buf_putc(out, '[');
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strnlen(words + at, size - at);
        buf_puts(out, at ? "," : "");
        put_json_bytes(out, words + at, length);
    }
    buf_putc(out, ']');
}

/* What the target alone does not say. */
static void put_particulars(struct buf *out, const struct event *event)
{
    size_t size;
    const char *rest = second_part(event, &size);

    if (event->form == TARGET_COMMAND && size) {
        put_raw_member(out, "argv", "");
        put_words(out, rest, size);
        if (event->detail > size)
            put_number_member(out, "argv_bytes", event->detail);
    } else if (event->form == TARGET_PATH && size) {
        const bool source = event->flags & EVENT_SOURCE;
        const char *other = source ? event_text(event) : rest;

        put_raw_member(out,
                       source                      ? "renamed_to"
                       : event->flags & EVENT_LINK ? "link_to"
                                                   : "renamed_from",
                       "");
        put_json_bytes(out, other, strnlen(other, source ? event->text_size : size));
    }
}

static const char *reason_for(const struct event *event)
{
    static const char *const reasons[REASON_COUNT] = {[REASON_NO_DAEMON] = "no-daemon",
                                                      [REASON_NO_RESTART] = "cannot-wait",
                                                      [REASON_NO_ASK] = "no-ask",
                                                      [REASON_FULL] = "too-many-waiting"};

    if (event->flags & EVENT_KILLED)
        return "killed";
    if (event->flags & (EVENT_APPROVED | EVENT_REFUSED))
        return event->flags & EVENT_APPROVED ? "approved" : "not-approved";
    return event->reason < REASON_COUNT ? reasons[event->reason] : NULL;
}

void put_decision(struct buf *out, const struct decision *decision)
{
    const struct event *event = decision->event;
    const char *reason = reason_for(event);

    put_text_member(out, "agent", decision->agent);
    put_text_member(out, "policy", decision->policy);
    put_text_member(out, "op", decision->op);
    put_raw_member(out, "target", "");
    put_json_bytes(out, decision->target->data, decision->target->size);
    put_text_member(out, "verdict", decision->verdict);
    put_text_member(out, "rule", decision->rule);
    if (event->flags & EVENT_AUDIT)
        put_raw_member(out, "enforced", "false");
    if (reason)
        put_text_member(out, "reason", reason);
    if (decision->layer)
        put_text_member(out, "layer", decision->layer);
    if (decision->quiet)
        put_raw_member(out, "quiet", "true");
    if (event->count > 1)
        put_number_member(out, "count", event->count);
    put_particulars(out, event);
    if (decision->process)
        put_raw_member(out, "process", decision->process);
}
