// SPDX-License-Identifier: Apache-2.0
#include "base/text.h"
#include "cli/allow.h"
#include "cli/refusals.h"
#include "cli/verbs.h"
#include "cli/watch.h"
#include "daemon/agents/stranded.h"

#include <limits.h>

static void print_call(const json_t *call, bool json)
{
    auto_buf struct buf out = {};

    if (json) {
        put_json_line(&out, call);
    } else {
        buf_printf(&out, "%llu  %s, %llu s left: ", json_count(call, "id"),
                   json_text(call, "agent"), json_count(call, "seconds_left"));
        put_refusal(&out, call);
        if (json_optional(call, "suspect"))
            put_display_line(&out, "    ", json_text(call, "suspect"));
        put_advice(&out, call);
    }
    print_buf(stdout, &out);
    (void)fflush(stdout);
}

int do_approvals(const struct options *options)
{
    const bool watch = options->values[OPT_WATCH], json = options->values[OPT_JSON];
    auto_connection struct connection connection = NO_CONNECTION;
    json_auto_t *reply = NULL;
    struct error error;
    int r = connect_to(&connection, CONTROL_SOCKET, &error);

    if (r == 0 && watch && !json && has_terminal())
        return exit_status(watch_approvals(&connection, &error), &error);
    r = r
            ?: ask_daemon(&connection, json_pack("{ss sb}", "do", "approvals", "watch", watch),
                          &reply, &error);

    const json_t *waiting = json_object_get(reply, "waiting");
    json_foreach_item(call, waiting)
        print_call(call, json);
    if (r == 0 && !json_array_size(waiting) && !json && !watch)
        puts("No call is waiting.");
    while (r == 0 && watch) {
        json_auto_t *notice = NULL;

        r = receive_message(&connection, &notice, &error);
        if (r == 0)
            print_call(json_object_get(notice, "held"), json);
    }
    return exit_status(r, &error);
}

static int answer(const struct options *options, bool allow)
{
    auto_connection struct connection connection = NO_CONNECTION;
    struct error error;
    u64 id = 0;

    if (parse_number(options->operands.items[0], LLONG_MAX, &id) < 0)
        return usage_error("\"%s\" is not an id; \"agbpf approvals\" lists them",
                           options->operands.items[0]);

    const int r = connect_to(&connection, CONTROL_SOCKET, &error)
                      ?: answer_and_save(&connection, id, allow, options->values[OPT_FOR] ?: "once",
                                         options->values[OPT_REASON], &error);
    return exit_status(r, &error);
}

int do_approve(const struct options *options)
{
    return answer(options, true);
}

int do_deny(const struct options *options)
{
    return answer(options, false);
}

int do_release(const struct options *options)
{
    struct kernel kernel = {};
    struct error error;
    const int r = kernel_look_in(&kernel, &error);

    if (r == 0)
        printf("Calls that were waiting, and are now denied: %zu\n", release_stranded(&kernel));
    return exit_status(r, &error);
}
