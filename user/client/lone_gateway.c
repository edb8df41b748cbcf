// SPDX-License-Identifier: Apache-2.0
#include "client/lone_gateway.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/socket.h"
#include "base/text.h"
#include "gateway/job.h"
#include "policy/lang/tool_verdict.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

int lone_gateway_start(const json_t *description, int listener, int door, pid_t *ret_child,
                       int *ret_socket, struct error *error)
{
    static const struct job job = {GATEWAY_JOB};
    auto_close int input = memfd_create("input", MFD_CLOEXEC),
                   namespace = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC), ours = -EBADF,
                   theirs = -EBADF;

    if (door < 0 || input < 0 || namespace < 0 ||
        json_dumpfd(description, input, JSON_COMPACT) < 0 || lseek(input, 0, SEEK_SET) < 0 ||
        open_pair(&ours, &theirs) < 0 || (*ret_child = fork()) < 0)
        return fail(error, negative_errno(), "cannot start " GATEWAY_PROGRAM ": %m");
    if (*ret_child == 0)
        job_become(
            &job,
            (const int[]){input, STDERR_FILENO, STDERR_FILENO, theirs, listener, namespace, door},
            (char *[]){NULL});
    *ret_socket = TAKE_FD(ours);
    return 0;
}

static bool needs_only_a_record(const json_t *request)
{
    return streq(json_text(request, "do"), "allowed") || streq(json_text(request, "do"), "called");
}

void lone_gateway_end(pid_t child, struct wire *wire, struct open_calls *calls,
                      void (*record)(void *data, json_t *request), void *data)
{
    char *line;

    kill_child(child);
    do {
        if (wire->in >= 0)
            wire_fill(wire);
        for (ssize_t size; (size = wire_next(wire, &line)) >= 0;) {
            json_auto_t *request = json_loadb(line, size, 0, NULL);

            if (needs_only_a_record(request) && !open_calls_keep(calls, request, line, size))
                record(data, request);
        }
    } while (wire->in >= 0 && await_input(wire->in, 0));
    for (json_t *request; (request = open_calls_take(calls)); json_decref(request))
        record(data, request);
}

static json_t *list_marks(const struct lone_judge *judge)
{
    json_t *layers = json_array();

    for (size_t layer = 0; layer < MAX_LAYERS; layer++)
        append_item(layers, marks_to_json(judge->marks[layer]));
    return json_pack("{so}", "marks", layers);
}

int lone_gateway_serve(struct lone_judge *judge, json_t *request, json_t **ret_reply,
                       struct error *error)
{
    const char *action = json_text(request, "do");

    *ret_reply = NULL;
    if (streq(action, "allowed"))
        set_member(request, "judgement",
                   json_pack("{ss sO sO* sO*}", "verdict", "allow", "rule",
                             json_object_get(request, "rule"), "layer",
                             json_object_get(request, "layer"), "quiet",
                             json_object_get(request, "quiet")));
    if (needs_only_a_record(request))
        return lone_take_call(judge, request)
                   ? 0
                   : fail(error, -EIO, "the gateway has stopped, since it cannot keep its log");
    if (json_optional(request, "error"))
        return fail(error, -EINVAL, "%s", json_text(request, "error"));
    if (streq(action, "finding"))
        *ret_reply = json_pack("{sb}", "recorded", lone_take_finding(judge, request));
    else if (streq(action, "marks"))
        *ret_reply = list_marks(judge);
    else if (!streq(action, "left"))
        *ret_reply = lone_serve(judge, request);
    return 0;
}
