// SPDX-License-Identifier: Apache-2.0
/* What is measured. Each does its work TURNS times, in a child that is confined already. */
#pragma once

#include <stdbool.h>

#define BENCH "/run/agbpf-bench"
#define WORKSPACE BENCH "/project"
#define FOLDER WORKSPACE "/src/engine/parser/internal"
#define OPENED FOLDER "/tokenizer_new.c"
#define FRESH WORKSPACE "/src/engine/parser/fresh"
#define SAMPLE_RECORD BENCH "/record"
#define PORT 7001
#define NAME "api.example.com"

_Static_assert(sizeof(OPENED) - 1 == 67, "the path's length is part of the method");

struct workload {
    const char *name;
    void (*work)(int turns);
    int turns;
    void (*prepare)(int turns); /* outside, before each arm; or NULL */
    int warm_up;                /* turns that are not measured */
    bool is_long;               /* so it is measured only once */
};

/* Ended by one with no name. */
extern const struct workload workloads[];
/* The least that a record takes: hashing a line into a chain, and writing such lines in batches. */
extern const struct workload recording;
#define OPENING (&workloads[0])

/* From now on the caller and its children take the CPU from nobody when they wake. Which of two
 * processes runs first decides how many faults and polls they make. */
void take_turns_steadily(void);
/* The files, and the outsider that renames on request. */
void workloads_prepare(void);
