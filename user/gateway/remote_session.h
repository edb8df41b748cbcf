// SPDX-License-Identifier: Apache-2.0
/* For the files of remote_servers.h. */
#pragma once

#include "gateway/exchange.h"
#include "mcp/gate.h"

struct remote_call {
    TAILQ_ENTRY(remote_call) link;
    struct remote_session *session;
    struct exchange *exchange;
    char *key;         /* of the request that it carries, or NULL; see id_key() */
    bool is_answered;  /* the client has been given the response to that */
    bool is_streaming; /* the answer is a stream of events */
    bool can_resume;   /* the server has numbered an event */
    bool has_begun, reads_events, ended_in_return;
    struct buf line, data; /* of the response */
};

struct remote_session {
    TAILQ_ENTRY(remote_session) link;
    struct backend backend;
    struct gate gate;
    char *server, *name;
    TAILQ_HEAD(, remote_call) calls;
    u64 used_ns;
};

/* A call of EXCHANGE's, in the session that its headers name. NULL if there are too many. */
struct remote_call *join_session(struct exchange *exchange, const char *server);
/* The server has named it. */
void rename_session(struct remote_session *session, const char *name);
/* Gives the gate a message, which CAUSE carried, and passes on all that comes of it. */
void feed_gate(struct remote_call *cause, struct side *from, const char *text, size_t size);
/* In place of the response that the server will now not give. */
void fail_request(struct remote_call *call, const char *why);
/* NULL for a message that is not a request. The caller frees it. */
char *key_of_request(const char *text, size_t size);
/* Adds to the answer, as a part of an event stream. */
void put_event_line(struct remote_call *call, const char *prefix, const char *text, size_t size);
