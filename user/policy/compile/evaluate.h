// SPDX-License-Identifier: Apache-2.0
/* Running tables as the kernel does, on resolved inputs. Rulings are those of verdict.h. */
#pragma once

#include "policy/compile/compile.h"
#include "policy/lang/destination.h"

#include <agbpf/host.h>
#include <agbpf/verdict.h>

/* For `when` and `unless`. */
struct caller {
    const char *program; /* or NULL */
    const u8 *digest;    /* or NULL */
    u32 uid;
    strings marks;
    bool spent;                  /* every budget is */
    bool opens_closed_file;      /* see KEY_NOT_PUBLIC */
    bool uses_foreign_file;      /* see KEY_FOREIGN */
    bool uses_own_file;          /* see KEY_OWN */
    struct file_version version; /* of the file; see KEY_VERSION */
};

struct command_line {
    const char *path;
    const u8 *digest; /* or NULL */
    strings argv;
};

/* QUESTION is an enum op or enum question of KIND_FILE. */
u32 evaluate_file(const struct tables *tables, const struct caller *caller, const char *path,
                  bool directory, u32 question);

typedef VEC(const struct rule *) file_rules;

/* The rules that cover a path, whatever their conditions. */
file_rules covering_file_rules(struct arena *arena, const struct compiled *compiled,
                               const char *path, bool directory, enum op op);

/* For the many files of a listing: their folder is matched once. The rest starts as zeros. */
struct file_sieve {
    const struct compiled *compiled;
    enum op op;
    const char *folder;
    size_t size;
    u32 states[AUTOMATA];
    struct matches matches;
};

/* Would covering_file_rules() give any? PATH is no folder's, and must last as long as SIEVE. */
bool covers_next_file(struct file_sieve *sieve, const char *path);

/* One level of an exec: a program, a script or an interpreter. */
u32 evaluate_exec(const struct tables *tables, const struct caller *caller,
                  const struct command_line *command);
/* KEY is input for SUBJECT_NET. */
u32 evaluate_net(const struct tables *tables, const struct caller *caller, const void *key,
                 size_t size, u32 question);

/* A connection by name, to an address that is public and that no other pattern matches. */
u32 evaluate_named(const struct tables *tables, const struct caller *caller,
                   const struct host_name *name, u32 service);
/* By TCP to one address and port, which is put in the form in which the kernel judges it, under
 * NAME unless that is NULL. RET_IS_COVERED is set if it needs the gateway, or else left alone. */
u32 evaluate_connection(const struct tables *tables, const struct caller *caller,
                        struct destination *to, const struct host_name *name, bool *ret_is_covered);
/* Could some connection to the name be allowed? */
u32 evaluate_lookup(const struct tables *tables, const struct caller *caller,
                    const struct host_name *name);

/* The matching alone, which adds to MATCHES. */
void match_command(const struct tables *tables, const struct command_line *command,
                   struct matches *matches);
void match_input(const struct tables *tables, enum subject subject, const void *bytes, size_t size,
                 struct matches *matches);
/* Returns whether a pattern matched at this byte. */
bool match_step(const struct tables *tables, u32 states[static AUTOMATA], u8 byte,
                struct matches *matches);

/* NULL for the default and the floor. */
const struct rule *ruling_rule(const struct compiled *compiled, u32 ruling);
