// SPDX-License-Identifier: Apache-2.0
/* Commands that a rule which asks or denies leaves out. */
#include "unit.h"

#define ASKED "ask r"
#define FREE "allow default"

static void expect(const char *exceptions, const char *verdict, const char *const *commands)
{
    put_file("bin/git", "");
    put_file("bin/rm", "");

    const struct checked_policy policy =
        prepare(format("defaults: {read: allow, exec: allow}, rules: [{name: r, action: ask, "
                       "exec: [git push, rm], except: [%s]}]",
                       exceptions));
    for (; *commands; commands++)
        assert_string_equal(format("%s: %s", *commands, verdict_on(&policy, OP_EXEC, *commands)),
                            format("%s: %s", *commands, verdict));
}

#define EXPECT(exceptions, verdict, ...) \
    expect(exceptions, verdict, (const char *const[]){__VA_ARGS__, NULL})

TEST(an_exception_covers_no_more_words_than_it_has)
{
    EXPECT("git push origin feature/*", FREE, "git push origin feature/x",
           "git push origin feature/a/v1.2+b");
    EXPECT("git push origin feature/*", ASKED, "git push origin feature/x main",
           "git push origin feature/x --force", "git push origin feature/x --mirror",
           "git push origin feature/x feature/y", "git push origin feature/x ''",
           "git push --force origin feature/x", "git push origin +feature/x", "git push origin");
    EXPECT("git push", ASKED, "git push origin main");
}

TEST(a_star_in_an_exception_stands_for_a_plain_name)
{
    EXPECT("git push origin feature/*", ASKED, "git push origin feature/x:main");
    EXPECT("'git push * *'", FREE, "git push origin main", "git push .a/b c-d");
    EXPECT("'git push * *'", ASKED, "git push origin --mirror", "git push origin +main",
           "git push origin :main", "git push -f origin", "git push .. main");
    EXPECT("git push origin *:review/*", FREE, "git push origin HEAD:review/x");
    EXPECT("rm -r build/*, rm x/*.*", FREE, "rm -r build/a/.b.c", "rm x/a.b.c", "rm x/.c");
    EXPECT("rm -r build/*, rm x/*.*", ASKED, "rm -r build/..", "rm -r build/a/../../src",
           "rm x/../y", "rm x/..");
}

TEST(an_exception_says_what_may_be_added_or_left_out)
{
    const char *features = "'git push {,-u,--set-upstream} origin feature/*'";

    EXPECT(features, FREE, "git push origin feature/x", "git push -u origin feature/x",
           "git push --set-upstream origin feature/x");
    EXPECT(features, ASKED, "git push -u origin feature/x main", "git push -f origin feature/x",
           "git push '' origin feature/x");
    EXPECT("'rm {,a}'", FREE, "rm", "rm a");
    EXPECT("'rm {,a}'", ASKED, "rm b");
    EXPECT("\"rm ''\"", FREE, "rm ''");
    EXPECT("git push fork **, git push", FREE, "git push fork", "git push fork -f a:b", "git push");
    EXPECT("git push origin a/**", FREE, "git push origin a/x:y");
    EXPECT("git push origin a/**", ASKED, "git push origin a/x y");
    EXPECT("rm", FREE, "rm -rf a b");
}
