// SPDX-License-Identifier: Apache-2.0
#include "testing.h"

#include <fnmatch.h>
#include <limits.h>

#define MAX_TESTS 1024

static struct CMUnitTest tests[MAX_TESTS];
static size_t test_count;

void add_test(struct CMUnitTest test)
{
    if (test_count == MAX_TESTS)
        abort();
    tests[test_count++] = test;
}

int run_tests_named(int argc, char **argv, CMFixtureFunction set_up_all,
                    CMFixtureFunction tear_down_all)
{
    size_t chosen = 0;

    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < test_count; i++) {
        bool wanted = argc == 1;

        for (int j = 1; j < argc; j++)
            wanted |= fnmatch(argv[j], tests[i].name, 0) == 0;
        if (wanted)
            tests[chosen++] = tests[i];
    }
    if (!chosen)
        return puts("1..0") < 0;
    return _cmocka_run_group_tests("agbpf", tests, chosen, set_up_all, tear_down_all) != 0;
}

const char *format(const char *template, ...)
{
    static char texts[16][2 * PATH_MAX];
    static unsigned next;
    char *text = texts[next++ % COUNT_OF(texts)];
    va_list arguments;

    va_start(arguments, template);
    (void)vsnprintf(text, sizeof(texts[0]), template, arguments);
    va_end(arguments);
    return text;
}
