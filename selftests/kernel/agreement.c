// SPDX-License-Identifier: Apache-2.0
/* On random policies and calls, the kernel and `agbpf explain` name the same verdict and rule. */
#include "harness.h"
#include "sockets.h"

#include "base/file.h"
#include "base/proc.h"
#include "policy/model.h"
#include "random_policy.h"

#define POLICIES 4
#define FILE_CALLS 40
#define COMMANDS 6
#define DESTINATIONS 25
#define TREE ROOT "/tree"

/* Audit mode records every verdict, ask too, and lets the call go on. */
#define SPEC "mode: audit, %s"

static void make_tree(const char *path, int depth)
{
    static const char *const folders[] = {RANDOM_FOLDERS}, *const files[] = {RANDOM_FILES};
    auto_free char *own = strdup(path);

    make_dir(own);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        make_file(format("%s/%s", own, files[i]), "");
    for (size_t i = 0; depth && i < COUNT_OF(folders); i++)
        make_tree(format("%s/%s", own, folders[i]), depth - 1);
}

/* One object for each target. */
static json_t *explain(enum op op, const strings *targets)
{
    auto_buf struct buf words = {}, output = {};
    json_t *findings = json_array();

    vec_foreach(target, targets) {
        buf_putc(&words, ' ');
        put_shell_word(&words, *target, strlen(*target));
    }
    assert_in_range(shell("agbpf explain --json --policy " SUITE "/scratch.yaml %s -- %s >" SUITE
                          "/explained",
                          op_names[op], buf_text(&words)),
                    0, 1);
    assert_int_equal(read_file_at(AT_FDCWD, SUITE "/explained", 1 << 20, &output), 0);
    for (char *rest = (char *)buf_text(&output); *rest;)
        assert_int_equal(json_array_append_new(findings, json_loads(strsep(&rest, "\n"), 0, NULL)),
                         0);
    return findings;
}

/* Reads that are allowed leave no record. */
static void compare(const json_t *records, const json_t *finding, u64 seed)
{
    const char *op = json_text(finding, "op"), *target = json_text(finding, "target"),
               *verdict = json_text(finding, "verdict");
    const u64 all = count_decisions(records, NULL, op, target, NULL);

    if (streq(op, "read") && streq(verdict, "allow")
            ? all == 0
            : all > 0 &&
                  all == count_decisions(records, verdict, op, target, json_text(finding, "rule")))
        return;
    fail_msg("seed %llu: explain says %s %s %s by %s, and the kernel %s by %s", seed, verdict, op,
             target, json_text(finding, "rule"),
             json_text(find_record(records, "target", target), "verdict"),
             json_text(find_record(records, "target", target), "rule"));
}

static void compare_all(enum op op, const strings *targets, u64 seed)
{
    json_auto_t *findings = explain(op, targets);
    const json_t *records = take_records();
    json_t *finding;
    size_t i;

    assert_int_equal(json_array_size(findings), op == OP_EXEC ? 1 : targets->count);
    json_array_foreach(findings, i, finding)
        compare(records, finding, seed);
}

/* Each is judged, and changes nothing: the folders are not empty, and files are put back. */
static long touch_all(enum op op, const strings *paths)
{
    vec_foreach(path, paths) {
        if (op == OP_READ)
            (void)(close(open(*path, O_RDONLY)) | close(open(*path, O_RDONLY)));
        else if (op == OP_WRITE)
            (void)chmod(*path, 0755);
        else if (unlink(*path) == 0)
            (void)creat(*path, 0755);
        else
            (void)rmdir(*path);
    }
    return 0;
}

static long reach_all(const struct random_endpoint *endpoints)
{
    for (const struct random_endpoint *to = endpoints; to < endpoints + DESTINATIONS; to++)
        (void)(to->udp ? send_to(to->address, to->port)
                       : connect_at(SOCK_STREAM, to->address, to->port));
    return 0;
}

/* Rules that match nothing here, so that the random ones span several words of a set. */
static const char *padding(struct arena *arena, size_t count)
{
    auto_buf struct buf rules = {};

    while (count--)
        buf_printf(&rules, "{name: p%zu, action: deny, read: /p, exec: /p, connect: 192.0.2.99}, ",
                   count);
    return arena_text(arena, &rules);
}

static void try_policy(u64 seed)
{
    auto_arena struct arena arena = {};
    struct generator generator = {&arena, seed, TREE};
    const struct random_policy policy = random_policy(&generator, 14);
    struct random_endpoint endpoints[DESTINATIONS];
    strings destinations = {};

    attach_policy(
        AGENT,
        arena_printf(&arena, SPEC, random_spec(&arena, &policy, padding(&arena, seed % 3 * 60))),
        "");
    for (int op = OP_READ; op <= OP_DELETE; op++) {
        strings paths = {};

        while (paths.count < FILE_CALLS)
            vec_push(&arena, &paths, random_path(&generator));
        EXPECT(0, INSIDE(touch_all(op, &paths)));
        compare_all(op, &paths, seed);
    }
    for (int i = 0; i < COMMANDS; i++) {
        strings argv = random_argv(&generator);

        vec_push(&arena, &argv, (const char *)NULL);
        argv.count--;
        EXPECT(0, INSIDE(execute(NULL, argv.items)));
        compare_all(OP_EXEC, &argv, seed);
    }
    for (int i = 0; i < DESTINATIONS; i++) {
        endpoints[i] = random_endpoint(&generator);
        vec_push(&arena, &destinations, endpoint_text(&arena, &endpoints[i]));
    }
    EXPECT(0, INSIDE(reach_all(endpoints)));
    compare_all(OP_CONNECT, &destinations, seed);
}

TEST(the_kernel_agrees_with_explain, 0)
{
    make_tree(TREE, 3);
    for (u64 seed = 1; seed <= (getenv("STRESS") ? 10 * POLICIES : POLICIES); seed++)
        try_policy(seed);
}
