// SPDX-License-Identifier: Apache-2.0
/* What answers and hosts files teach, and what the names then allow. */
#include "resolver.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#define QUERY query_for("api.example.com", DNS_TYPE_A)

TEST(an_answer_grants_its_addresses_on_the_names_ports, EACH_USER)
{
    allow_names("'api.example.com:443'");
    UNKNOWN(SITE(1));
    teach("API.example.com", SITE(1));
    teach("api.example.com", "2001:db8::1");
    CONNECTS("2001:db8::1");
    CONNECTS("::ffff:" SITE(1));
    UNKNOWN(SITE(2));
    FAILS(connect_at(SOCK_STREAM, SITE(1), 22), EACCES, "connect", "api.example.com:22", "default");
    FAILS(send_to(SITE(1), 443), EACCES, "connect", "udp://api.example.com:443", "default");

    EXPECT(0, INSIDE(connect_at(SOCK_STREAM, SITE(1), 443)));
    const json_t *record = find_record(take_records(), "target", "api.example.com:443");
    assert_string_equal(json_text(record, "host"), "api.example.com");
    assert_string_equal(json_text(record, "address"), SITE(1));
}

TEST(one_agents_names_are_not_anothers, 0)
{
    allow_names("api.example.com");
    assert_int_equal(shell("mkdir -p /sys/fs/cgroup/tests/other"), 0);
    attach_policy("/tests/other", "rules: [{name: n, action: allow, connect: api.example.com}]",
                  "");
    teach("api.example.com", SITE(1));
    EXPECT(EACCES, finish(START_IN("/tests/other", connect_at(SOCK_STREAM, SITE(1), 443))));
    CONNECTS(SITE(1));
}

TEST(an_alias_chain_is_followed_and_nothing_else, 0)
{
    struct message answer = answer_to(QUERY);

    allow_names("api.example.com");
    add_record(&answer, "stray.test", SITE(3));
    add_record(&answer, NULL, "edge.cdn.test");
    add_record(&answer, "EDGE.cdn.test", "last.cdn.test");
    add_record(&answer, "last.cdn.test", SITE(1));
    add_record(&answer, "last.cdn.tesx", SITE(4));
    add_record(&answer, "last.cdn.test", SITE(2));
    exchange(QUERY, answer);
    CONNECTS(SITE(1));
    CONNECTS(SITE(2));
    UNKNOWN(SITE(3));
    UNKNOWN(SITE(4));
}

static long connect_to_all(int last)
{
    for (int i = 1; i <= last; i++)
        if (close(connect_at(SOCK_STREAM, format(SITE() "%d", i), 7001)) < 0 && errno != EBADF)
            return -1;
    return 0;
}

/* Sends the answer in pieces that split its size, and waits for the agent to have read it. */
static void exchange_over_tcp(int server, struct message answer, struct child child)
{
    assert_int_equal(poll(&(struct pollfd){server, POLLIN, 0}, 1, 30000), 1);

    auto_close int connection = accept(server, NULL, NULL);
    const struct message whole = framed(answer);
    char query[64];

    assert_return_code(setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)),
                       errno);
    assert_return_code(recv(connection, query, sizeof(query), 0), errno);
    for (size_t at = 0, size = 1; at < whole.size; at += size, size *= 7)
        assert_return_code(
            send(connection, whole.bytes + at, size < whole.size - at ? size : whole.size - at, 0),
            errno);
    close_fd(&connection);
    EXPECT(0, finish(child));
}

static long ask_over_tcp(void)
{
    const int fd = connect_at(SOCK_STREAM, RESOLVER, DNS_PORT);
    struct message answer = framed(QUERY);

    return send_message(fd, answer) < 0 ? -1
                                        : recv(fd, answer.bytes, sizeof(answer.bytes), MSG_WAITALL);
}

TEST(many_addresses_are_learned_over_tcp, 0)
{
    const int server = keep(serve_at(SOCK_STREAM, RESOLVER, DNS_PORT));
    struct message answer = answer_to(QUERY);

    allow_names("api.example.com");
    /* These put the last addresses in the second half of the greatest answer. */
    for (int i = 1; i <= 100; i++)
        add_record(&answer, "stray.test", SITE(251));
    for (int i = 1; i <= 250; i++)
        add_record(&answer, NULL, format(SITE() "%d", i));
    assert_in_range(answer.size, MAX_ANSWER_BYTES / 2 + 1000, MAX_ANSWER_BYTES);
    exchange_over_tcp(server, answer, START(ask_over_tcp()));
    skip_records();
    EXPECT(0, INSIDE(connect_to_all(251)));

    const json_t *records = take_records();
    assert_int_equal(count_decisions(records, "allow", "connect", "api.example.com:7001", NULL),
                     250);
    assert_int_equal(count_decisions(records, "deny", "connect", SITE(251) ":7001", NULL), 1);
}

TEST(an_answer_over_the_limit_teaches_nothing_and_says_so, 0)
{
    const int server = keep(serve_at(SOCK_STREAM, RESOLVER, DNS_PORT));
    struct message answer = answer_to(QUERY);

    allow_names("api.example.com");
    while (answer.size + 16 <= MAX_ANSWER_BYTES)
        add_record(&answer, NULL, SITE(1));
    exchange(QUERY, answer);
    CONNECTS(SITE(1));
    add_record(&answer, NULL, SITE(2));
    exchange(QUERY, answer);
    exchange_over_tcp(server, answer, START(ask_over_tcp()));
    assert_int_equal(count_decisions(take_records(), "deny", "system", NULL, "floor:answer"), 2);
    UNKNOWN(SITE(2));
}

TEST(an_agent_keeps_only_its_latest_addresses, 0)
{
    allow_names("api.example.com");
    teach("api.example.com", SITE(1));
    for (int round = 0; round < 16; round++) {
        struct message answer = answer_to(QUERY);

        for (int i = 0; i < 500; i++)
            add_record(&answer, NULL, format("10.%d.%d.%d", round, i / 256, i % 256));
        exchange(QUERY, answer);
    }
    UNKNOWN(SITE(1));
    teach("api.example.com", SITE(2));
    CONNECTS(SITE(2));
}

TEST(an_address_passes_by_any_of_its_names, 0)
{
    allow_names("'web.example.com:443', 'db.example.com:5432'");
    teach("web.example.com", SITE(1));
    teach("db.example.com", SITE(1));
    CONNECTS(SITE(1));
    EXPECT(ECONNREFUSED, INSIDE(connect_at(SOCK_STREAM, SITE(1), 5432)));
    FAILS(connect_at(SOCK_STREAM, SITE(1), 22), EACCES, "connect", "db.example.com:22", "default");
}

TEST(patterns_and_exceptions_match_the_name_or_the_address, 0)
{
    start_naming("", "rules: [{name: all, action: allow, connect: '*'},"
                     "{name: block, action: deny, connect: '" SITE(
                         0) "/30', except: ok.test},"
                            "{name: ssh, action: deny, connect: 'bad.test:443'}]");
    teach("any.test", SITE(1));
    teach("ok.test", SITE(2));
    teach("bad.test", SITE(9));
    FAILS(connect_at(SOCK_STREAM, SITE(1), 443), EACCES, "connect", "any.test:443", "block");
    CONNECTS(SITE(2));
    FAILS(connect_at(SOCK_STREAM, SITE(9), 443), EACCES, "connect", "bad.test:443", "ssh");
}

TEST(a_name_grants_no_local_address_and_a_wildcard_no_private_one, 0)
{
    static const char *const local[] = {"127.0.0.1", "::1", "::ffff:127.0.0.1", "169.254.7.7",
                                        "0.0.0.0"};

    allow_names("api.example.com, '*.example.org'");
    for (size_t i = 0; i < COUNT_OF(local); i++) {
        teach("api.example.com", local[i]);
        UNKNOWN(local[i]);
    }
    teach("x.example.org", "10.9.0.1");
    UNKNOWN("10.9.0.1");
    teach("x.example.org", SITE(1));
    CONNECTS(SITE(1));
    teach("api.example.com", "10.9.0.1");
    CONNECTS("10.9.0.1");
}

TEST(a_malformed_answer_teaches_nothing, 0)
{
    const struct message good = answer_with(QUERY, SITE(1));
    struct message cut = good, counted = good, looped = good, failed = good;

    allow_names("api.example.com");
    add_record(&cut, NULL, SITE(2));
    cut.size--;
    counted.bytes[7]++;
    add_record(&looped, NULL, SITE(2));
    looped.bytes[good.size + 1] = good.size;
    failed.bytes[3] = 3;
    exchange(QUERY, cut);
    exchange(QUERY, counted);
    exchange(QUERY, looped);
    exchange(QUERY, failed);
    exchange(QUERY, joined(good, (struct message){1, ""}));
    UNKNOWN(SITE(1));
    exchange(QUERY, good);
    CONNECTS(SITE(1));
}

static void answer_from(int server, struct message answer)
{
    const struct child child = START(ask_resolver(QUERY));
    const struct asked asked = await_query();

    reply(server, &asked, answer);
    EXPECT(0, finish(child));
}

static long ask_and_hear_twice(void)
{
    const int fd = connect_at(SOCK_DGRAM, RESOLVER, DNS_PORT);
    char byte;

    return send_message(fd, QUERY) < 0 || recv(fd, &byte, 1, 0) < 0 ? -1 : recv(fd, &byte, 1, 0);
}

TEST(a_forged_answer_teaches_nothing, 0)
{
    struct message other_id = answer_with(QUERY, SITE(1));

    allow_names("'*.example.com'");
    other_id.bytes[1]++;
    exchange(QUERY, other_id);
    exchange(QUERY, answer_with(query_for("www.example.com", DNS_TYPE_A), SITE(1)));
    answer_from(keep(serve_at(SOCK_DGRAM, "192.0.2.2", DNS_PORT)), answer_with(QUERY, SITE(1)));
    answer_from(keep(serve_at(SOCK_DGRAM, RESOLVER, 5353)), answer_with(QUERY, SITE(1)));

    const struct child child = START(ask_and_hear_twice());
    const struct asked asked = await_query();
    reply(resolver, &asked, answer_with(QUERY, SITE(2)));
    reply(resolver, &asked, answer_with(QUERY, SITE(1)));
    EXPECT(0, finish(child));
    UNKNOWN(SITE(1));
    CONNECTS(SITE(2));
}

/* It takes the resolver's place after its query has left. */
static long answer_itself(void)
{
    const int client = serve_at(SOCK_DGRAM, "127.0.0.1", 7053);
    struct address to = address_of("127.0.0.53", DNS_PORT), back = address_of("127.0.0.1", 7053);
    struct message query = QUERY, answer = answer_with(QUERY, SITE(1));

    if (sendto(client, query.bytes, query.size, 0, SOCKADDR(to)) < 0 ||
        sendto(serve_at(SOCK_DGRAM, "127.0.0.53", DNS_PORT), answer.bytes, answer.size, 0,
               SOCKADDR(back)) < 0)
        return -1;
    return recv(client, answer.bytes, 1, 0);
}

TEST(an_agent_cannot_answer_its_own_query, 0)
{
    allow_names("api.example.com");
    replace_etc("resolv.conf", "nameserver 127.0.0.53\n");
    FAILS(answer_itself(), 0, "system", NULL, "floor:answer");
    UNKNOWN(SITE(1));
}

TEST(the_hosts_file_gives_names_and_is_followed, 0)
{
    allow_names("api.example.com, db");
    replace_etc("hosts", SITE(1) " other API.example.com # db\n" SITE(2) " other\n127.0.0.1 db\n");
    CONNECTS(SITE(1));
    UNKNOWN(SITE(2));
    UNKNOWN("127.0.0.1");
    make_file("/etc/hosts", SITE(2) " db\n");
    CONNECTS(SITE(2));
    UNKNOWN(SITE(1));
}

TEST(a_hosts_file_over_the_limit_is_reported, 0)
{
    auto_buf struct buf text = {};

    allow_names("first");
    buf_puts(&text, SITE(1) " first\n");
    for (int i = 0; i < MAX_LISTED_NAMES; i++)
        buf_printf(&text, "10.0.%d.%d name\n", i / 256, i % 256);
    replace_etc("hosts", buf_text(&text));
    AWAIT(INSIDE(connect_at(SOCK_STREAM, SITE(1), 443)) == 0);
    assert_non_null(strstr(
        json_text(find_record(take_records(), "event", "names-left-out"), "reason"), "1024"));
}

TEST(names_work_while_the_daemon_is_dead, 0)
{
    allow_names("api.example.com");
    daemon_end(SIGKILL);
    teach("api.example.com", SITE(1));
    teach("api.example.com", SITE(2));
    EXPECT(0, INSIDE(send_message(connect_at(SOCK_STREAM, SITE(2), 443),
                                  hello_for("api.example.com"))));
    EXPECT(EACCES,
           INSIDE(send_message(connect_at(SOCK_STREAM, SITE(2), 443), hello_for("evil.test"))));
    EXPECT(EACCES, INSIDE(send_query(query_for("evil.test", DNS_TYPE_A))));
    assert_false(has_arrived(resolver));
    daemon_start();
    assert_int_equal(count_decisions(take_records(), "deny", NULL, NULL, NULL), 2);
    ALLOWED(connect_at(SOCK_STREAM, SITE(1), 443));
}

static long look_up_and_visit(void)
{
    if (ask_resolver(query_for("new.test.corp.test", DNS_TYPE_A)) < 0 ||
        ask_resolver(query_for("new.test", DNS_TYPE_A)) < 0)
        return -1;
    for (int i = 0; i < 3; i++)
        if (send_message(connect_at(SOCK_STREAM, SITE(1), 443), hello_for("new.test")) < 0)
            return -1;
    return connect_at(SOCK_STREAM, SITE(1), 80);
}

static void answer_both_queries(void)
{
    struct asked asked = await_query();

    reply(resolver, &asked, answer_to(asked.query));
    asked = await_query();
    reply(resolver, &asked, answer_with(asked.query, SITE(1)));
}

TEST(one_answer_covers_a_lookup_and_its_connections, EACH_USER)
{
    start_naming("corp.test", "defaults: {connect: ask}");
    (void)keep(serve_at(SOCK_STREAM, SITE(1), 80));
    (void)keep(serve_at(SOCK_STREAM, SITE(1), 22));
    skip_records();

    const struct child child = START(look_up_and_visit());
    const json_t *held = await_hold();
    assert_string_equal(json_text(held, "op"), "resolve");
    assert_string_equal(json_text(held, "target"), "new.test");
    assert_false(has_arrived(resolver));
    answer(json_count(held, "id"), true, "once");
    answer_both_queries();
    EXPECT(0, finish(child));
    assert_int_equal(count_decisions(take_records(), "ask", NULL, NULL, NULL), 1);

    /* That was for one process, and this is for the agent; neither is for other ports. */
    const struct child next = START(look_up_and_visit());
    answer(await_id(), true, "agent");
    answer_both_queries();
    EXPECT(0, finish(next));
    ALLOWED(connect_at(SOCK_STREAM, SITE(1), 443));
    HELD(connect_at(SOCK_STREAM, SITE(1), 22), "connect", "new.test:22");
}

static long ask_three_times(void)
{
    return send_query(QUERY) < 0 && send_query(QUERY) < 0 ? send_query(QUERY) : 0;
}

TEST(a_refused_lookup_is_not_asked_about_again_at_once, 0)
{
    start_naming("", "defaults: {connect: ask}");
    skip_records();

    const struct child child = START(ask_three_times());
    answer(await_id(), false, "once");
    AWAIT(has_finished(child) || count_holds());
    assert_int_equal(count_holds(), 0);
    EXPECT(EACCES, finish(child));
    assert_false(has_arrived(resolver));
}

TEST(an_approved_name_grants_no_local_address, 0)
{
    start_naming("", "defaults: {connect: ask}");

    const struct child child = START(ask_resolver(QUERY));
    answer(await_id(), true, "agent");

    const struct asked asked = await_query();
    reply(resolver, &asked, answer_with(QUERY, "169.254.7.7"));
    EXPECT(0, finish(child));
    HELD(connect_at(SOCK_STREAM, "169.254.7.7", 443), "connect", "169.254.7.7:443");
}
