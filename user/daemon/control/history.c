// SPDX-License-Identifier: Apache-2.0
#include "daemon/control/history.h"

#include "audit/show.h"
#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "daemon/core/children.h"
#include "daemon/core/core.h"

#define KEPT_BYTES (4U << 20)
#define PATIENCE_S 600

struct order {
    uid_t owner;
    u64 until;
    char agent[MAX_AGENT_NAME + 1]; /* or empty */
};

struct search {
    struct order order;
    json_t *since; /* for each name that is now the owner's, the time from which it has been */
    struct buf older, newer;
    bool is_cut;
};

static bool is_owners(struct search *search, const json_t *record)
{
    const char *name = json_text(record, "agent"), *time = json_text(record, "time");

    if (json_object_get(record, "owner") && json_count(record, "owner") != search->order.owner)
        (void)json_object_del(search->since, name);
    else if (json_object_get(record, "owner") && !json_object_get(search->since, name))
        set_member(search->since, name, json_string(time));

    /* A policy's record comes before the one that says whose the name is now. */
    const char *since = json_optional(search->since, name);
    return since && strcmp(time, since) >= 0 && !json_says(record, "type", "policy");
}

static void keep_if_own(void *data, const struct line *line)
{
    struct search *search = data;
    json_auto_t *record = json_loadb(line->text, line->size, 0, NULL);

    if (!is_owners(search, record) ||
        (search->order.agent[0] && !json_says(record, "agent", search->order.agent)))
        return;
    if (search->newer.size > KEPT_BYTES) {
        search->is_cut = search->older.size;
        search->older = EXCHANGE(search->newer, search->older);
        buf_clear(&search->newer);
    }
    buf_put(&search->newer, line->text, line->size);
    buf_putc(&search->newer, '\n');
}

static int run_history(void)
{
    struct search search = {.since = json_object()};
    struct error error;

    if (read(STDIN_FILENO, &search.order, sizeof(search.order)) != sizeof(search.order))
        return EXIT_UNABLE;

    const int r = visit_log(&(struct view){.until.seq = ~0ULL}, place(PLACE_LOG),
                            search.order.until, keep_if_own, &search, &error);
    json_auto_t *end = r < 0 ? json_pack("{so}", "error", json_lossless(error.text))
                             : json_pack("{sb sb}", "end", true, "is_cut", search.is_cut);
    put_json_line(&search.newer, end);
    return (buf_result(&search.older) ?: buf_result(&search.newer)
            ?: write_all(STDOUT_FILENO, search.older.data, search.older.size)
            ?: write_all(STDOUT_FILENO, search.newer.data, search.newer.size)) < 0;
}

const struct job history_job = {"history-helper", .run = run_history, .rights = MAY_READ_LOG,
                                .patience_s = PATIENCE_S};

static int reply_with_nothing_more(struct user_request *request, struct error *error)
{
    return 0;
}

static void on_history(void *data, const struct child_result *result)
{
    struct user_request *request = data;
    struct error error;

    request->serve = reply_with_nothing_more;
    request_resume(request,
                   result->status || child_read(result->output, MAX_MESSAGE_BYTES,
                                                client_queue(request->client)) < 0
                       ? fail(&error, -EIO, "the log could not be searched")
                       : 0,
                   &error);
}

static bool is_searching_for(const struct user_request *request)
{
    list_foreach(client, &clients) {
        const struct user_request *other =
            client->role == request->client->role ? client->data : NULL;

        if (other && other->step && client->peer.uid == request->client->peer.uid &&
            json_says(other->json, "do", "history"))
            return true;
    }
    return false;
}

int command_history(struct user_request *request, struct error *error)
{
    struct order order = {request->client->peer.uid, json_count(request->json, "until") ?: ~0ULL,
                          ""};

    if (is_searching_for(request))
        return fail(error, -EBUSY,
                    "the log is being searched for you already; try again after that");
    (void)snprintf(order.agent, sizeof(order.agent), "%s", json_text(request->json, "agent"));

    const int r = child_start(&(struct child_plan){&history_job, NULL, &order, sizeof(order),
                                                   .owner = &request->step, .done = on_history,
                                                   .data = request});
    return r < 0 ? fail(error, r, "cannot search the log: %m") : 0;
}
