// SPDX-License-Identifier: Apache-2.0
/* A policy that was learned from a job lets it pass again, when it makes up other names. */
#include "unit.h"

#include "base/text.h"
#include "base/time.h"
#include "policy/author/learn.h"
#include "random_policy.h"

#include <sys/stat.h>

#define JOBS 40
#define STEPS 10
#define ONE_OF(generator, list) (list)[random_below(generator, COUNT_OF(list))]

static const char *const folders[] = {"work", "work/src", "home", "home/.cache", "data", "tmp"};
static const char *const steady_names[] = {"notes", "a b",       "it's*", "{x,y}",    "caf\xe9",
                                           "a\\xb", "no\u00a0b", "$HOME", "line\nend"};

struct job {
    struct generator plan;   /* the same in each run */
    struct generator chance; /* not so */
    struct learner *learner; /* in the first run */
    const struct checked_policy *learned;
    strings kept;
};

static void call(struct job *job, enum op op, const char *target)
{
    auto_buf struct buf word = {}, time = {};
    struct finding finding;

    if (job->learned) {
        assert_null(explain(&job->learned->inquiry, op, &(strings){&target, 1, 0}, &finding));
        if (RULING_VERDICT(finding.ruling) == VERDICT_ALLOW)
            return;
        put_draft(&word, &job->learner->draft, "");
        fail_msg("%s %s is refused by\n%s", op_names[op], target, buf_text(&word));
    }
    if (op == OP_EXEC)
        put_shell_word(&word, target, strlen(target));
    put_time(&time, wall_ns());

    json_auto_t *record = json_pack("{ss ss ss ss so ss ss sb}", "type", "decision", "agent", "a",
                                    "time", buf_text(&time), "op", op_names[op], "target",
                                    json_lossless(op == OP_EXEC ? buf_text(&word) : target),
                                    "verdict", "deny", "rule", "default", "enforced", false);
    learner_observe(job->learner, record);
}

/* As by a pid, a counter, a clock or mkstemp(). */
static const char *new_name(struct job *job, int step)
{
    static const char *const forms[] = {"out%c.#", "out%c#.txt",   "log%c-#-#T#.txt",
                                        "tmp%c.@", ".cfg%c.@.tmp", "made%c"};
    auto_buf struct buf name = {};

    for (const char *at = format(ONE_OF(&job->plan, forms), 'a' + step); *at; at++) {
        if (*at == '#')
            buf_printf(&name, "%u",
                       random_below(&job->chance, 10U << random_below(&job->chance, 12)));
        else if (*at == '@')
            buf_printf(&name, "%c%cq%cz%c", "aB3"[random_below(&job->chance, 3)],
                       'A' + random_below(&job->chance, 26), 'a' + random_below(&job->chance, 26),
                       "aB3"[random_below(&job->chance, 3)]);
        else
            buf_putc(&name, *at);
    }
    return arena_text(&context.arena, &name);
}

static void make_something(struct job *job, const char *path)
{
    const bool is_folder = random_below(&job->plan, 3) == 0;
    const char *file = is_folder ? arena_printf(&context.arena, "%s/inner", path) : path;

    call(job, OP_WRITE,
         arena_printf(&context.arena, "%s%s", path, is_folder && job->learned ? "/" : ""));
    call(job, OP_WRITE, file);
    put_file(file, "");
    call(job, random_below(&job->plan, 2) ? OP_EXEC : OP_READ, file);
    vec_push(&context.arena, &job->kept, file);
    vec_push(&context.arena, &job->kept, path);
    if (random_below(&job->plan, 2))
        return;
    call(job, OP_DELETE, file);
    call(job, OP_DELETE, path);
    assert_int_equal(remove(file) ?: is_folder ? remove(path) : 0, 0);
}

static void run_job(struct job *job)
{
    static const enum op uses[] = {OP_READ, OP_WRITE, OP_EXEC};

    call(job, OP_CONNECT, "a.test:443");
    call(job, OP_RESOLVE, "b.test");
    call(job, OP_LISTEN,
         arena_printf(&context.arena, "0.0.0.0:%u", 32768 + random_below(&job->chance, 28000)));
    for (int step = 0; step < STEPS; step++) {
        const char *folder =
            arena_printf(&context.arena, "%s/%s", scratch, ONE_OF(&job->plan, folders));
        const char *steady =
            arena_printf(&context.arena, "%s/%s", folder, ONE_OF(&job->plan, steady_names));
        const u32 kind = random_below(&job->plan, 5);

        if (kind == 0)
            call(job, ONE_OF(&job->plan, uses) % 2, folder);
        else if (kind < 3)
            call(job, ONE_OF(&job->plan, uses), steady);
        else
            make_something(job, arena_printf(&context.arena, "%s/%s", folder, new_name(job, step)));
    }
}

TEST(a_job_passes_again_under_what_was_learned)
{
    environment.tmpdir = arena_printf(&context.arena, "%s/tmp", scratch);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        for (size_t j = 0; j < COUNT_OF(steady_names); j++)
            put_file(arena_printf(&context.arena, "%s/%s", folders[i], steady_names[j]), "");

    const struct checked_policy base = prepare("extends: builtin:base");
    for (u64 seed = 1; seed <= (getenv("STRESS") ? 20 * JOBS : JOBS); seed++) {
        auto_context struct context first = {}, second = {};
        CLEANUP(learner_done)
        struct learner learner = {
            draft_new(&first.arena, "learned", (const char *[]){"builtin:base", NULL}), &base,
            .existing = &base};
        struct job job = {{.state = seed}, {.state = ~seed}, .learner = &learner};
        struct checked_policy learned;

        run_job(&job);
        assert_true(learner_conclude(&learner, &first));
        assert_true(compile_draft(&second, &learner.draft, &environment, &learned));
        policy_warn_shadowed(&learned);
        assert_string_equal(second.diagnostics.count ? second.diagnostics.items[0].message : "",
                            "");
        job.learned = &learned;
        for (int again = 0; again < 3; again++) {
            job.plan.state = seed;
            run_job(&job);
        }
        assert_string_equal(verdict_on(&learned, OP_READ, "../home/diary"), "deny default");
        assert_string_equal(verdict_on(&learned, OP_WRITE, "../home/.cache/other"), "deny default");
        vec_foreach(path, &job.kept)
            (void)remove(*path);
    }
}

TEST(a_temporary_folder_is_learned_only_as_a_private_one)
{
    const char *tmp = environment.tmpdir = arena_printf(&context.arena, "%s/tmp", scratch);
    auto_context struct context first = {};

    put_file("tmp/a", "");
    put_file("tmp/b", "");
    put_file("tmp/c", "");

    const struct checked_policy base = prepare("extends: builtin:base");
    CLEANUP(learner_done)
    struct learner learner = {
        draft_new(&first.arena, "learned", (const char *[]){"builtin:base", NULL}), &base,
        .existing = &base, .started_ns = wall_ns() + NSEC_PER_SEC};
    struct job job = {.learner = &learner};

    for (const char *name = "abc"; *name; name++)
        call(&job, OP_READ, arena_printf(&context.arena, "%s/%c", tmp, *name));
    call(&job, OP_WRITE, arena_printf(&context.arena, "%s/ccX3kq9Z.s", tmp));
    assert_true(learner_conclude(&learner, &first));

    json_auto_t *wanted =
        json_pack("[{ss ss s[sss]} {ss ss ss s[s]}]", "name", "inputs", "action", "allow", "read",
                  "${TMPDIR}/a", "${TMPDIR}/b", "${TMPDIR}/c", "name", "temporary-files", "action",
                  "allow", "private", "all", "write", "${TMPDIR}");
    assert_true(json_equal(
        json_object_get(json_object_get(learner.draft.document, "spec"), "rules"), wanted));
}
