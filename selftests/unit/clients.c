// SPDX-License-Identifier: Apache-2.0
/* The daemon's connections, over socket pairs. */
#include "unit.h"

#include "bare_daemon.h"
#include "base/file.h"
#include "base/socket.h"
#include "daemon/core/records.h"

#include <fcntl.h>
#include <sys/socket.h>

/* The far end of a connection, and what the role has been told. */
struct far_end {
    struct client *client;
    int fd;
    struct buf served, received;
};

static void serve(struct client *client, const char *line)
{
    struct far_end *end = client->data;

    buf_printf(&end->served, "%s|", line ?: "(too long)");
    if (line && streq(line, "bye")) {
        client_send(client, json_pack("[s]", line));
        client->leaving = true;
    }
}

static void on_close(struct client *client)
{
    struct far_end *end = client->data;

    end->client = NULL;
}

static void connect_as(struct far_end *end, uid_t uid)
{
    static const struct client_role role = {serve, on_close};

    *end = (struct far_end){};
    int ours = -EBADF;

    assert_int_equal(open_pair(&ours, &end->fd) ?: fcntl(ours, F_SETFL, O_NONBLOCK), 0);
    end->client = client_new(ours, &role, end);
    assert_non_null(end->client);
    end->client->peer = (struct peer){.uid = uid, .pidfd = -EBADF, .runs = true};
}

static void run_loop(void)
{
    do
        clients_flush();
    while (sd_event_run(core.loop, 0) > 0);
}

static void hang_up(struct far_end *end)
{
    close_fd(&end->fd);
    run_loop();
    assert_null(end->client);
    buf_done(&end->served);
    buf_done(&end->received);
}

static void say_to_daemon(const struct far_end *end, const char *text)
{
    assert_int_equal(write_all(end->fd, text, strlen(text)), 0);
    run_loop();
}

static json_t *receive_all(struct far_end *end)
{
    char chunk[LINES_CHUNK_BYTES];

    for (ssize_t size; run_loop(), (size = recv(end->fd, chunk, sizeof(chunk), MSG_DONTWAIT)) > 0;)
        buf_put(&end->received, chunk, size);
    return take_json_lines(&end->received);
}

static void record_for(uid_t owner, int bytes)
{
    buf_printf(record_begin("agent", 0), ",\"text\":\"%*s\"", bytes, "");
    assert_true(record_finish(owner, 1));
}

TEST(a_role_is_given_whole_lines_within_the_clients_limit)
{
    struct far_end end;

    reset_core();
    connect_as(&end, 0);
    end.client->line_limit = 5;
    say_to_daemon(&end, "one\nth");
    say_to_daemon(&end, "ree\neleven\ntwo\nunended");
    assert_string_equal(buf_text(&end.served), "one|three|(too long)|two|(too long)|");
    hang_up(&end);
}

TEST(a_client_that_is_leaving_gets_its_reply_and_is_heard_no_more)
{
    struct far_end end;

    reset_core();
    connect_as(&end, 0);
    say_to_daemon(&end, "bye\nmore\n");

    json_auto_t *replies = receive_all(&end);
    assert_true(json_lists(json_array_get(replies, 0), "bye"));
    assert_string_equal(buf_text(&end.served), "bye|");
    assert_null(end.client);
    hang_up(&end);
}

TEST(a_paused_client_is_not_heard_even_when_it_is_written_to)
{
    struct far_end end;

    reset_core();
    connect_as(&end, 0);
    client_pause(end.client, true);
    client_send(end.client, json_object());
    say_to_daemon(&end, "early\n");
    assert_string_equal(buf_text(&end.served), "");
    client_pause(end.client, false);
    run_loop();
    assert_string_equal(buf_text(&end.served), "early|");
    hang_up(&end);
}

TEST(a_record_reaches_only_subscribers_who_may_see_it)
{
    static const struct {
        uid_t uid;
        bool audits, subscribes;
        size_t records;
    } cases[] = {{0, false, true, 3},
                 {0, false, false, 0},
                 {1000, false, true, 1},
                 {1001, false, true, 0},
                 {1001, true, true, 3}};
    struct far_end ends[COUNT_OF(cases)];

    reset_core();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        connect_as(&ends[i], cases[i].uid);
        ends[i].client->peer.audits = cases[i].audits;
        if (cases[i].subscribes)
            client_subscribe(ends[i].client);
    }
    record_for(0, 1);
    record_for(1000, 1);
    record_for(1002, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *records = receive_all(&ends[i]);

        assert_int_equal(json_array_size(records), cases[i].records);
        hang_up(&ends[i]);
    }
}

TEST(a_slow_reader_is_told_exactly_what_it_missed)
{
    const size_t made = 300;
    struct far_end end;

    reset_core();
    connect_as(&end, 0);
    client_subscribe(end.client);
    for (size_t i = 0; i < made; i++, run_loop())
        record_for(0, 10000);

    json_auto_t *lines = receive_all(&end);
    const size_t got = json_array_size(lines) - 1;
    const json_t *gap = json_array_get(lines, got);
    assert_string_equal(json_text(gap, "reason"), "slow-reader");
    assert_int_equal(got + json_count(gap, "count"), made);
    assert_int_equal(json_count(gap, "first_seq"),
                     json_count(json_array_get(lines, got - 1), "seq") + 1);
    record_for(0, 1);

    json_auto_t *later = receive_all(&end);
    assert_int_equal(json_array_size(later), 1);
    hang_up(&end);
}

TEST(a_client_that_never_reads_its_replies_is_dropped)
{
    static const char megabyte[1 << 20];
    struct far_end end;
    size_t queued = 0;

    reset_core();
    connect_as(&end, 0);
    for (; end.client && queued < 2ULL * MAX_MESSAGE_BYTES; queued += sizeof(megabyte), run_loop())
        buf_put(client_queue(end.client), megabyte, sizeof(megabyte));
    assert_null(end.client);
    assert_true(queued > MAX_MESSAGE_BYTES);
    hang_up(&end);
}
