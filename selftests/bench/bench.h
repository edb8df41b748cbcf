// SPDX-License-Identifier: Apache-2.0
/* The benchmark prints one JSON object of raw measurements; report.jq compares them. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Ends the benchmark unless RESULT is at least 0. */
#define MUST(result) must((long)(result), #result)
long must(long result, const char *what);
void shell(const char *format, ...) PRINTF(1);

/* results[ROW][COLUMN] = VALUE */
void note(const char *row, const char *column, double value);

/* ONLY, where it is set, lists the rows that are wanted. */
bool is_wanted(const char *row);

double kernel_memory(void);

/* Needs root and a kernel that can enforce. With COUNTED the unit is instructions, else ns. */
void measure_calls(bool counted);
/* Needs neither. */
void measure_userspace(void);
/* It leaves a policy in the current folder. */
void measure_compiling(u64 (*meter)(void));
void measure_gate(void);
void serve_echoes(void);
void relay_blindly(void);

/* The text of a policy with so many path patterns, in 100 rules or fewer; a tenth are floating. */
void put_large_policy(struct buf *out, int patterns, const char *extends);
