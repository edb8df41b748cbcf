// SPDX-License-Identifier: Apache-2.0
/*
 * What a user's connection is asking for. This protocol is private to one release.
 *
 * A request is a line of JSON whose `do` names the command. With `has_policy`, two more lines
 * follow, which only children parse: the resolved policy, and where it came from. A failure's reply
 * has `error` and `status`.
 */
#pragma once

#include "daemon/core/client.h"

#define MAX_MEMBERS_REQUEST_BYTES 65536 /* of its first line */

#define HOW_TO_JOIN "to join it, run \"sudo usermod -aG agbpf $USER\" and log in again"

struct user_request;

/* One that has to wait for a child leaves a `step`, and is called again by request_resume(). */
typedef int command(struct user_request *request, struct error *error);

struct user_request {
    struct client *client;
    json_t *json;
    struct buf policy, provenance;
    int lines_due;
    command *serve;
    struct child *step;
    json_t *origins; /* once its policy has been admitted */
    json_t *reply;   /* that waits for the step */
    int stdio[3];    /* that came with a request for a server, or a gateway */
    bool is_public;  /* on the socket that agents can reach */
    bool awaits_user, has_session, ends_connection;
};

/* Calls its command; or if RESULT is a failure, replies with ERROR. */
void request_resume(struct user_request *request, int result, const struct error *error);
/* Releases MESSAGE, and returns 0. */
int request_reply(struct user_request *request, json_t *message);
/* Makes way for the connection's next. */
void request_clear(struct user_request *request);
