// SPDX-License-Identifier: Apache-2.0
/* The pinned maps, opened. include/agbpf/abi.h explains their contents. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <agbpf/abi.h>
#include <agbpf/coverage.h>

/* The canary has the first agent and the first table to itself. */
#define CANARY_INDEX 1

struct kernel {
    struct control *control;
    struct members *members;
    struct agent *agents; /* MAX_AGENTS of them */
    struct ledger *ledger;
    struct coverage *coverage; /* NULL under an earlier build's programs */
    struct role *role;         /* while another set of programs may still be attached */
    struct buf pins;
    int bindings, tables, requests, sockets, events, resolvers, names, spending;
    bool adopted;                 /* the programs were in force already */
    bool upgraded;                /* and this build's have replaced them */
    struct error upgrade_failure; /* or else why not; empty if there was no need */
};

/* Adopts the pins and brings their programs up to date, or loads if there are none. Succeeds only
 * once a canary has been denied. The caller must hold the daemon's lock, and keeps the maps until
 * it exits. */
int kernel_open(struct kernel *kernel, struct error *error);

/* Are there pins, and not only those of a load that was cut short? */
bool kernel_is_loaded(void);

/* Only opens the maps that are in force, so it needs no lock. */
int kernel_look_in(struct kernel *kernel, struct error *error);

/* The kernel detaches a link some time after its pin has gone. Call this well after opening. */
void kernel_end_succession(struct kernel *kernel);

/* For generations, serials and trie nodes. Never 0. */
u32 kernel_next_number(struct kernel *kernel);

/* Copies a compiled policy in, with FLAGS added to its header. Returns its new generation. */
int kernel_add_table(struct kernel *kernel, const struct table_page *pages, size_t count, u32 flags,
                     u32 *ret_generation);
bool kernel_has_table(const struct kernel *kernel, u32 index);
void kernel_remove_table(const struct kernel *kernel, u32 index);

/* Gives one of the daemon's listening sockets a SOCKET_ flag. */
int kernel_mark_socket(const struct kernel *kernel, int socket, u32 flag);
/* As the hooks do it. Returns whether it is new. */
int kernel_set_mark(const struct kernel *kernel, u32 index, u64 id);
