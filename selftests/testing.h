// SPDX-License-Identifier: Apache-2.0
/* cmocka, with tests that register themselves. Include this first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The product has a fail() of its own. */
#undef fail
#undef fail_msg
#define HERE __FILE__, __LINE__
#define fail_msg(...) (print_error("# " __VA_ARGS__), print_error("\n"), _fail(HERE), abort())

#include "base/error.h"
#include "base/text.h"

/* Declares a test's body, and has REGISTRATION run before main(). */
#define DEFINE_TEST(name, registration)                            \
    static void name(void **state);                                \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        registration;                                              \
    }                                                              \
    static void name(void **state)

void add_test(struct CMUnitTest test);
/* Those whose names match a pattern in ARGV, or all. Returns an exit status. */
int run_tests_named(int argc, char **argv, CMFixtureFunction set_up_all,
                    CMFixtureFunction tear_down_all);

/* The result lasts for the next few calls. */
const char *format(const char *template, ...) PRINTF(1);
