// SPDX-License-Identifier: Apache-2.0
/* The world in which a policy is resolved: its variables, and the files that the agent will see. */
#pragma once

#include "policy/lang/model.h"

/* The value of a variable that has none. No file can be there. */
#define NOWHERE "/dev/null/none"

struct variable {
    const char *name;
    const char *value;
};

struct environment {
    const char *root; /* where the agent's "/" is for us; "" if they are the same */
    const char *workspace;
    const char *home;
    const char *second_home; /* or NULL */
    const char *tmpdir;
    const char *path;      /* PATH */
    const char *command;   /* what `run` will start, or NULL */
    const char *ssh_agent; /* the socket in its SSH_AUTH_SOCK, or NULL */
    const char *directory; /* where it will start it, or NULL */
    const char
        *agent; /* one of agent_names; NULL for any, where the home folder is the agent's own */
    strings
        projects; /* the workspace, and the other places that the policy's author lets it write */
    u32 uid;
    bool is_viewless;               /* `run` does not start it, so nothing is private */
    bool is_server;                 /* it is an MCP server that `run` only leads to */
    bool is_compared;               /* built-in offers are left out, being the same on both sides */
    bool is_anyones;                /* each built-in variable stands for any path */
    VEC(struct variable) variables; /* from --set; the last of a name wins */
    /* If given, this takes its place for the variables of patterns that let something through. */
    const struct environment *for_grants;
};

/* Replaces variables and a leading "~", "./" or "../" by their values, as literal patterns, and
 * appends a pattern for each value. False, with an error reported, if one is not defined. */
bool substitute_all(struct context *context, const struct environment *environment,
                    const struct pattern *pattern, patterns *done);
/* The first of those, or NULL. */
const char *substitute(struct context *context, const struct environment *environment,
                       const struct pattern *pattern);
/* The other way: a resolved pattern, with "./" or "~/" for its start where that says the same. */
const char *abbreviate(struct arena *arena, const struct environment *environment,
                       const char *text);
/* As substitute(), for plain text, in which nothing else is special. After an error it is as it
 * was. */
const char *expand_word(struct context *context, const struct environment *environment,
                        const char *word, struct position at);
