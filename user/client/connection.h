// SPDX-License-Identifier: Apache-2.0
/* Talking to the daemon. */
#pragma once

#include "audit/segments.h"
#include "base/json.h"
#include "base/lines.h"
#include "base/socket.h"

struct connection {
    int fd;
    struct lines input;
    bool awaits_reply; /* and so fails with -ETIMEDOUT if the daemon hangs */
    bool is_hasty;     /* it can do without the reply, so that takes only SHORT_PATIENCE_S */
};

#define SHORT_PATIENCE_S 5
#define NO_CONNECTION {.fd = -EBADF}
#define NO_HASTY_CONNECTION {.fd = -EBADF, .is_hasty = true}

/* From now on the daemon is the host's side of the VM whose sockets are in FOLDER; or of none, for
 * a PROBLEM that may be NULL. */
void use_vm_at(int folder);
void use_no_vm(const char *problem);
void stop_using_vm(void);
bool uses_vm(void);

void connection_done(struct connection *connection);
#define auto_connection CLEANUP(connection_done)

/* Fails with -ECONNREFUSED if no daemon is running. */
int connect_to(struct connection *connection, const char *socket_name, struct error *error);

/* Releases REQUEST. */
int send_request(struct connection *connection, json_t *request, struct error *error);
/* Is a whole line there, so that receiving will not wait? */
bool has_line(const struct connection *connection);
int receive_line(struct connection *connection, struct line *ret, struct error *error);
/* A reply that reports an error is a failure. */
int receive_message(struct connection *connection, json_t **ret, struct error *error);
/* Sends, and receives the reply; RET may be NULL. */
int ask_daemon(struct connection *connection, json_t *request, json_t **ret, struct error *error);
/* Likewise, on a connection of its own to the control socket. */
int call_daemon(json_t *request, json_t **ret, struct error *error);
/* To a held call. REASON may be NULL. */
int send_answer(struct connection *connection, u64 id, bool allow, const char *duration,
                const char *reason, struct error *error);
