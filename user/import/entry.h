// SPDX-License-Identifier: Apache-2.0
/* What the importers share. Each reads its source's entries, and carries them as items or leaves
 * them out. fit.c then makes rules of the items. */
#pragma once

#include "base/text.h"
#include "import/import.h"

struct entry {
    struct import *import;
    enum verdict action;
    const char *text;    /* what a note calls it */
    const char *message; /* or NULL */
    bool is_sweeping;    /* it is meant to bind builds and tools too */
};

struct item {
    struct entry entry;
    enum op op;
    strings patterns, except;
    const char *name, *where; /* for a rule of its own; or NULL */
    bool is_dropped;
};

struct import {
    struct arena *arena;
    const struct environment *environment;
    const char *agent; /* one of agent_names, where the source is one agent's own; or NULL */
    struct imported result;
    VEC(struct item) items;
    VEC(struct item) allowed_commands; /* each as an exception that covers it, if there is one */
};

/* For AGENT, on builtin:coding-agent. */
void begin_for_agent(struct import *import, const char *name, const char *agent);

/* The result is valid until the next call. */
struct item *carry(const struct entry *entry, enum op op, const char *pattern);
struct item *carry_all(const struct entry *entry, enum op op, strings texts);
/* HOST may have a port, which an allow gets from PORT otherwise, unless that is "". */
void carry_host(const struct entry *entry, const char *host, const char *port);

/* Both are a loss, unless the entry allows. */
void leave_out(const struct entry *entry, const char *why);
void weaken(const struct entry *entry, const char *how);
/* These are none. */
void pass_over(const struct entry *entry, const char *why);
void remark(const struct entry *entry, const char *label, const char *what);

/* The index of WORD, spelled just so, in a NULL-ended list; or -1. */
int index_of(const char *word, const char *const *words);
/* Of a text or a list of them; none if it is anything else. */
strings texts_in(struct arena *arena, const json_t *value);

#define WHOLE_TOOL "the kernel cannot tell which of the agent's own tools makes a call"

int import_claude(struct import *import, json_t *settings, const char *path, struct error *error);
int import_codex(struct import *import, const char *text, struct error *error);
int import_gemini(struct import *import, const char *text, struct error *error);
/* Returns 0 if it is no such policy, and 1 if it is. */
int import_jozu(struct import *import, const char *text, struct error *error);

/* fit.c. From items to rules. The compiler is asked which items it cannot take, and which would
 * break the agent, so that no importer has to know its limits or how patterns match. */
int make_rules(struct import *import, struct error *error);
