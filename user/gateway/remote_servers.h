// SPDX-License-Identifier: Apache-2.0
/* MCP over Streamable HTTP. Each session has a gate like that of a server on stdio. This feeds it
 * the messages in bodies and events, and finds an exchange for each message that comes out. */
#pragma once

#include "gateway/exchange.h"

/* Refuses what could reach a server's tools round its gate, and then returns false. */
bool remote_admits(struct exchange *exchange, const struct http_call *call);
/* For a request that has been allowed. Returns whether it is for a server. */
bool remote_takes(struct exchange *exchange, const struct http_call *call);
/* For such an exchange, whenever there is more of its response. */
void remote_relay(struct exchange *exchange);
void remote_forget(struct exchange *exchange);
void remote_take_answer(u64 id, bool allow);
void remote_tick(void);
