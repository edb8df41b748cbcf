// SPDX-License-Identifier: Apache-2.0
/* Budgets and marks. */
#include "resolver.h"

#include "kernel/cgroup.h"
#include "kernel/pins.h"

#include <agbpf/abi.h>

#define RULES(rules)                                                                              \
    "extends: builtin:base, defaults: {exec: allow}, rules: [{name: open, action: allow, write: " \
    "./open, read: " SUITE "}, " rules "]"
#define SECRET open("readonly/file", O_RDONLY)

static void make_files(int count)
{
    for (int i = 0; i < count; i++)
        assert_return_code(mknod(format("open/dir/%d", i), S_IFREG | 0644, 0), errno);
}

static int count_files(int made)
{
    int count = 0;

    for (int i = 0; i < made; i++)
        count += exists(format("open/dir/%d", i));
    return count;
}

/* As rm does, it goes on after a failure. */
static long delete_files(int first, int end)
{
    int error = 0;

    for (int i = first; i < end; i++)
        error = unlink(format("open/dir/%d", i)) < 0 ? errno : error;
    return fail_with(error);
}

TEST(a_rate_limit_refuses_the_excess_and_recovers, 0)
{
    start_agent(
        RULES("{name: slow, action: deny, delete: ./open, except: ./open/file, after: 3/2s}"));
    make_files(8);
    EXPECT(EACCES, INSIDE(delete_files(0, 5)));
    assert_int_equal(count_files(8), 5);
    assert_int_equal(count_decisions(take_records(), "deny", "delete", NULL, "slow"), 2);
    EXPECT(0, INSIDE(unlink("open/file") ?: rename("open/dir/7", "open/moved")));
    UNTOUCHED(delete_files(3, 4));
    (void)usleep(2200000);
    ALLOWED(delete_files(4, 7));
}

TEST(racing_processes_get_exactly_the_allowance, 0)
{
    struct child children[8];

    start_agent(RULES("{name: slow, action: deny, delete: ./open, after: 200/1h}"));
    make_files(400);
    for (int i = 0; i < 8; i++)
        children[i] = START(delete_files(50 * i, 50 * i + 50));
    for (int i = 0; i < 8; i++)
        (void)finish(children[i]);
    assert_int_equal(count_files(400), 200);
}

TEST(a_budget_asks_once_and_an_approval_renews_it, 0)
{
    start_agent(RULES("{name: many, action: ask, delete: ./open, after: 10/1h}"));
    make_files(60);

    const struct child first = START(delete_files(0, 30));
    const u64 id = await_id();
    const struct child second = START(delete_files(30, 32));
    AWAIT(shell("test -d /sys/fs/cgroup" AGENT "/agbpf-hold-%d", second.pid) == 0);
    assert_int_equal(count_holds(), 1);
    assert_int_equal(count_files(60), 50);

    answer(id, true, "once");
    assert_int_not_equal(await_id(), id);
    AWAIT(count_files(60) == 40);
    answer(await_id(), false, "once");
    EXPECT(EACCES, finish(first));
    (void)finish(second);
    EXPECT(EACCES, INSIDE(delete_files(32, 60)));
    assert_int_equal(count_files(60), 40);
}

TEST(a_budget_that_asks_cannot_be_waited_out, 0)
{
    start_agent(RULES("{name: many, action: ask, delete: ./open, after: 5/1s}"));
    make_files(20);

    const struct child child = START(delete_files(0, 20));
    const u64 id = await_id();
    (void)usleep(1300000);
    answer(id, false, "once");
    EXPECT(EACCES, finish(child));
    assert_int_equal(count_files(20), 15);
}

TEST(a_budget_counts_reads_execs_and_connections_and_outlasts_its_policy, 0)
{
    const char *rules = "{name: few, action: deny, read: ./open/file, exec: '" ROOT
                        "/open/script', connect: '*:7001', after: 4/1h},"
                        "{name: net, action: allow, connect: 'localhost:7001'}";

    (void)keep(serve_at(SOCK_STREAM, "127.0.0.1", 7001));
    make_file("open/script", "#!" BIN "/plain\n");
    start_agent(format(RULES("%s"), rules));
    EXPECT(0, INSIDE(open("open/file", O_RDONLY) < 0 ? -1 : open("open/file", O_RDONLY)));
    EXPECT(0, INSIDE(EXEC("open/script")));
    attach_policy(AGENT, format(RULES("{name: other, action: deny, read: /x}, %s"), rules), "");
    ALLOWED(write(connect_at(SOCK_STREAM, "127.0.0.1", 7001), "x", 1));
    REFUSED(open("open/file", O_RDONLY), "read", ROOT "/open/file", "few");
    FAILS(EXEC("open/script"), EACCES, "exec", NULL, "few");
    FAILS(connect_at(SOCK_STREAM, "127.0.0.1", 7001), EACCES, "connect", NULL, "few");
}

#define MARKING "{name: data, action: allow, read: ./readonly, mark: sensitive}, "
#define CUTTING                                                                              \
    MARKING                                                                                  \
    "{name: net, action: allow, connect: ['192.0.2.0/24', 'udp://192.0.2.1', 'unix:@out']}," \
    "{name: cut, action: deny, connect: '*', except: 192.0.2.2, when: {marked: sensitive}}"

TEST(a_read_marks_the_whole_agent_for_good, EACH_FILESYSTEM)
{
    const char *spec =
        RULES(MARKING
              "{name: keep, action: deny, write: ./open/file, when: {marked: [other, sensitive]}},"
              "{name: clean, action: allow, read: ./asked, unless: {marked: sensitive}}");

    start_agent(spec);
    ALLOWED(open("open/file", O_WRONLY) < 0 || open("asked/file", O_RDONLY) < 0
                ? -1
                : open(".", O_RDONLY));
    EXPECT(0, INSIDE(SECRET));

    const json_t *records = take_records();
    assert_string_equal(json_text(find_record(records, "event", "marked"), "mark"), "sensitive");
    assert_int_equal(count_decisions(records, "allow", "read", ROOT "/readonly/file", "data"), 1);
    REFUSED(open("open/file", O_WRONLY), "write", ROOT "/open/file", "keep");
    REFUSED(open("asked/file", O_RDONLY), "read", ROOT "/asked/file", "default");

    attach_policy(AGENT, format("mode: enforce, approval: {timeout: 1h}, %s", spec), "");
    daemon_end(SIGKILL);
    EXPECT(EACCES, INSIDE(open("open/file", O_WRONLY)));
    daemon_start();
    assert_int_equal(shell("agbpf status | grep -q 'marked sensitive'"), 0);
}

TEST(a_refused_call_sets_no_mark, 0)
{
    start_agent(RULES(CUTTING ", {name: no, action: deny, read: ./readonly/file}"));
    REFUSED(SECRET, "read", ROOT "/readonly/file", "no");
    ALLOWED(send_to("192.0.2.1", 7001));
}

TEST(a_move_sheds_no_mark, 0)
{
    start_agent(RULES("{name: data, action: allow, read: ./open/conf, mark: sensitive}, {name: b, "
                      "action: ask, delete: ./open/dir, after: 9/1h}"));
    FAILS(rename("open/conf/secret/key", "open/key"), EXDEV, "write", NULL, "floor:move");
    FAILS(link("open/conf/secret/key", "open/key"), EXDEV, "write", NULL, "floor:move");
    FAILS(rename("open/conf/secret", "open/plain"), EXDEV, "write", NULL, "floor:move");
    ALLOWED(rename("open/file", "open/dir/file") ?: rename("open/dir/file", "open/file") ?: rename("open/file", "open/conf/file"));
}

static long write_around_a_read(int fd)
{
    return write(fd, "before", 6) < 0 || SECRET < 0 ? fail_with(ENODATA) : write(fd, "after", 5);
}

static long count_bytes(int connection)
{
    char bytes[64];

    (void)usleep(100000);
    return recv(connection, bytes, sizeof(bytes), MSG_DONTWAIT);
}

TEST(a_mark_cuts_an_open_connection, 0)
{
    static const struct {
        const char *address, *target;
    } peers[] = {{"192.0.2.1", "192.0.2.1:7001"}, {"@out", "unix:@out"}};

    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        const int server = keep(serve_at(SOCK_STREAM, peers[i].address, 7001));

        start_agent(RULES(CUTTING));
        FAILS(write_around_a_read(connect_at(SOCK_STREAM, peers[i].address, 7001)), EACCES,
              "connect", peers[i].target, "cut");
        assert_int_equal(count_bytes(keep(accept(server, NULL, NULL))), 6);
    }

    const int excepted = keep(serve_at(SOCK_STREAM, "192.0.2.2", 7001));
    start_agent(RULES(CUTTING));
    ALLOWED(write_around_a_read(connect_at(SOCK_STREAM, "192.0.2.2", 7001)));
    assert_int_equal(count_bytes(keep(accept(excepted, NULL, NULL))), 11);
}

static long splice_after_a_read(int type)
{
    const int fd = connect_at(type, "192.0.2.1", 7001);

    return write(fd, "before", 6) < 0 || SECRET < 0
               ? fail_with(ENODATA)
               : send_spliced(fd, (struct message){5, "after"});
}

/* The second connect is allowed, and fails because the socket is connected. */
static long write_after_another_connect(void)
{
    struct address excepted = address_of("192.0.2.2", 7001);
    const int fd = connect_at(SOCK_STREAM, "192.0.2.1", 7001);

    return SECRET < 0 || connect(fd, SOCKADDR(excepted)) == 0 ? fail_with(ENODATA)
                                                              : write(fd, "after", 5);
}

TEST(a_cut_connection_takes_nothing_by_other_ways, 0)
{
    const int stream = keep(serve_at(SOCK_STREAM, "192.0.2.1", 7001)),
              datagrams = keep(serve_at(SOCK_DGRAM, "192.0.2.1", 7001));

    start_agent(RULES(CUTTING));
    (void)INSIDE(splice_after_a_read(SOCK_STREAM));
    assert_int_equal(count_bytes(keep(accept(stream, NULL, NULL))), 6);
    start_agent(RULES(CUTTING));
    (void)INSIDE(splice_after_a_read(SOCK_DGRAM));
    assert_int_equal(count_bytes(datagrams), 6);
    assert_false(has_arrived(datagrams));
    assert_int_equal(count_decisions(take_records(), "deny", NULL, NULL, NULL), 2);
    start_agent(RULES(CUTTING));
    FAILS(write_after_another_connect(), EACCES, "connect", "192.0.2.1:7001", "cut");
}

TEST(a_mark_stops_lookups, 0)
{
    start_naming("",
                 RULES(MARKING "{name: net, action: allow, connect: [api.test, '*.other.test']},"
                               "{name: cut, action: deny, connect: '*', except: 'api.test:443', "
                               "when: {marked: sensitive}}"));
    ALLOWED(send_query(query_for("a.other.test", DNS_TYPE_A)));
    FAILS(SECRET < 0 ? 0 : send_query(query_for("a.other.test", DNS_TYPE_A)), EACCES, "resolve",
          "a.other.test", "cut");
    assert_true(has_arrived(resolver) && !has_arrived(resolver));
    teach("api.test", SITE(1));
    CONNECTS(SITE(1));
}

static long write_around_a_read_to(int offer)
{
    const long fd = receive_descriptor(offer);

    return fd < 0 ? -1 : write_around_a_read((int)fd);
}

TEST(a_mark_cuts_a_connection_that_was_received, 0)
{
    static const struct {
        int type;
        const char *address, *target;
    } peers[] = {{SOCK_STREAM, "192.0.2.1", "192.0.2.1:7001"},
                 {SOCK_DGRAM, "192.0.2.1", "udp://192.0.2.1:7001"},
                 {SOCK_STREAM, "@out", "unix:@out"}};

    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        const int server = keep(serve_at(peers[i].type, peers[i].address, 7001)),
                  offer = offer_descriptor(keep(connect_at(peers[i].type, peers[i].address, 7001)));

        start_agent(RULES(CUTTING));
        FAILS(write_around_a_read_to(offer), EACCES, "connect", peers[i].target, "cut");
        assert_int_equal(
            count_bytes(peers[i].type == SOCK_DGRAM ? server : keep(accept(server, NULL, NULL))),
            6);
    }
}

TEST(a_connection_that_only_a_name_allows_is_not_received, 0)
{
    allow_names("api.test");
    teach("api.test", SITE(1));

    const int offer = offer_descriptor(keep(connect_at(SOCK_STREAM, SITE(1), 443)));
    FAILS(receive_descriptor(offer), EBADMSG, "system", NULL, "floor:hello");
}

TEST(marks_that_cannot_be_found_are_not_taken_for_none, 0)
{
    struct agent *agents = map_into_memory(0, MAP_PREFIX, "agents", MAX_AGENTS * sizeof(*agents));

    start_agent(RULES(CUTTING));
    /* As if it were an MCP server whose agent's entry is empty, or is past the end. */
    for (u32 holder = MAX_AGENTS - 2; holder <= MAX_AGENTS; holder += 2) {
        for (u32 i = 0; i < MAX_AGENTS; i++)
            if (agents[i].generation && !(agents[i].flags & (AGENT_DETACHED | AGENT_CANARY)))
                agents[i].mark_holder = holder;
        FAILS(send_to("192.0.2.1", 7001), EPERM, "connect", NULL, "floor:fault");
    }
}

TEST(each_layer_counts_a_script_and_its_interpreter_by_itself, 0)
{
    make_file("open/script", "#!" BIN "/plain\n");
    start_agent(RULES("{name: outer, action: deny, exec: " BIN "/plain, after: 1/1h}"));
    (void)keep(cgroup_make(AGENT "/inner"));
    attach_policy(AGENT "/inner",
                  RULES("{name: inner, action: deny, exec: " ROOT "/open/script, after: 9/1h}"),
                  "");
    EXPECT(0, finish(START_IN(AGENT "/inner", EXEC("open/script"))));
    EXPECT(EACCES, finish(START_IN(AGENT "/inner", EXEC("open/script"))));
    assert_int_equal(count_decisions(take_records(), "deny", "exec", NULL, "outer"), 1);
}

TEST(a_script_is_counted_once_while_its_interpreter_waits, 0)
{
    make_file("open/script", "#!" BIN "/tool\n");
    start_agent(RULES("{name: few, action: deny, exec: " ROOT "/open/script, after: 2/1h},"
                      "{name: tools, action: ask, exec: " BIN "/tool}"));
    for (int i = 0; i < 2; i++) {
        begin_expectation();
        check_held(START(EXEC("open/script")), true, "exec", NULL, HERE);
    }
    FAILS(EXEC("open/script"), EACCES, "exec", ROOT "/open/script", "few");
}
