// SPDX-License-Identifier: Apache-2.0
/* Keeping each agent to its share of the log. What is over it is counted, and stated in gaps. */
#pragma once

#include "daemon/agents/accounts.h"

/* May a record of these EVENTS be written? If not, they stay in the ledger's debt until their gap.
 * An agent whose policy is lossless is paused instead. AGENT may be NULL. */
bool quota_admits(const struct attachment *agent, enum share share, u64 events);
/* For a record that was admitted. */
void quota_charge(const struct attachment *agent, enum share share, size_t bytes);
/* Both, for a record like those of refusals. It releases MEMBERS. */
void quota_record(const char *type, const struct attachment *agent, json_t *members);

/* Starting an agent or a server brings records that are never left out, so it needs room first. */
int quota_check_user(uid_t uid, struct error *error);
int quota_check_server(const struct attachment *caller, struct error *error);

/* Writes the gaps that are due, and lets paused agents go on if they have room. */
void quota_review(void);
/* Fails while the bound bites, and for a while after. */
int quota_check(struct error *error);
/* The limits may have changed, so what was over them need not be now. */
void quota_note_reload(void);
