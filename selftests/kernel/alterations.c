// SPDX-License-Identifier: Apache-2.0
/* Root alters the log that the daemon has written of real refusals. Each alteration is made in a
 * copy, since the other tests go on reading the log itself. */
#include "invariants.h"

#include "audit/log.h"
#include "base/places.h"

#define DESK SUITE "/alterations"
#define WITH_KEY "--key " DESK "/kept.pub"
#define WITH_HEAD "--head " DESK "/kept.head"

static u64 seq_of_head(void)
{
    assert_int_equal(shell("agbpf log head --json >" DESK "/kept.head"), 0);

    json_auto_t *head = json_load_file(DESK "/kept.head", 0, NULL);
    return json_count(head, "seq");
}

/* SCRIPT is for sed, at the record with this SEQ. */
static void alter(u64 seq, const char *script)
{
    assert_int_equal(shell("cd " DESK " && rm -rf copy && cp -r whole copy && "
                           "sed -i '/^{\"seq\":%llu,/%s' copy/*.jsonl",
                           seq, script),
                     0);
}

/* As many records, none of them a refusal, in a sound chain that is signed with new keys. */
static void rewrite(u64 last)
{
    CLEANUP(log_done) struct log log;
    struct error error;

    assert_int_equal(shell("rm -r " DESK "/copy"), 0);
    assert_int_equal(log_open(&log, DESK "/copy", DESK "/keys", -1, &error), 0);
    while (log.next.seq < last) {
        put_text_member(log_begin(&log, "decision", 0), "verdict", "allow");
        (void)log_end(&log, 1);
    }
    assert_int_equal(log_checkpoint(&log, "shutdown", ""), 0);
}

/* PROBLEM is empty if none is to be found. */
static void expect_finding(const char *flags, const char *problem)
{
    const int status =
        shell("agbpf log verify --json --dir " DESK "/copy %s >" DESK "/found", flags);
    json_auto_t *found = json_load_file(DESK "/found", 0, NULL);

    assert_string_equal(json_text(found, "problem"), problem);
    assert_int_equal(status, *problem != '\0');
    assert_true(*problem || json_array_size(json_object_get(found, "unproven")));
}

TEST(R7_an_altered_log_is_found_out_and_a_cut_or_new_one_by_what_was_kept, 0)
{
    assert_int_equal(shell("mkdir " DESK " && cp %s/log.pub " DESK "/kept.pub", place(PLACE_LOG)),
                     0);
    load_begin(20000);

    const u64 start = json_count(daemon_ask(json_pack("{ss}", "do", "sync")), "seq");
    AWAIT(seq_of_head() > start + 3);

    const u64 head = seq_of_head(), target = head - 3;
    assert_int_equal(shell("cp -r %s " DESK "/whole", place(PLACE_LOG)), 0);
    alter(target, "b");
    expect_finding(WITH_KEY " " WITH_HEAD, "");
    alter(target, "s/\"time\":\"2/\"time\":\"1/");
    expect_finding("", "changed");
    alter(target, "d");
    expect_finding("", "removed");
    alter(target, "{h;N;s/.*\\n//;G}");
    expect_finding("", "reordered");

    alter(target, ",$d");
    expect_finding(WITH_KEY, "");
    expect_finding(WITH_HEAD, "cut");
    rewrite(head);
    expect_finding("", "");
    expect_finding(WITH_KEY, "wrong-key");
    expect_finding(WITH_HEAD, "rewritten");
    (void)load_end();
}
