// SPDX-License-Identifier: Apache-2.0
#include "mcp/lone_judge.h"

#include "audit/members.h"
#include "base/file.h"
#include "mcp/accepted_tools.h"
#include "mcp/records.h"
#include "policy/lang/model.h"
#include "policy/lang/tool_verdict.h"

#include <fcntl.h>
#include <sys/file.h>

/* Every later release must be able to read this: a `struct kept_budget` after another. */
#define BOOK_FILE "budgets-1"
#define MAX_BOOK_BYTES (64U << 20)

struct kept_budget {
    u64 id;
    struct spending spent;
};

int budget_book_open(struct budget_book *book, const struct journal *journal, struct error *error)
{
    book->fd = or_errno(openat(journal->dir, BOOK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600));

    const int r = book->fd < 0 ? book->fd : or_errno(flock(book->fd, LOCK_EX | LOCK_NB)) ?: read_fd(book->fd, MAX_BOOK_BYTES, &book->entries);
    if (r == -EWOULDBLOCK)
        return fail(error, -EINVAL,
                    "another gateway keeps its log in %s; give this one its own --log-dir",
                    journal->folder);
    book->entries.size -= book->entries.size % sizeof(struct kept_budget);
    return r < 0 ? fail(error, r, "cannot read %s/" BOOK_FILE ": %m", journal->folder) : 0;
}

void budget_book_done(struct budget_book *book)
{
    if (book->fd >= 0)
        (void)fsync(book->fd);
    close_fd(&book->fd);
    buf_done(&book->entries);
}

static int keep_budget(const struct tool_past *past, u64 id, struct spending *spent, bool writes)
{
    const struct lone_judge *judge = past->keeper;
    struct budget_book *book = judge->budgets;
    const struct kept_budget given = {id ^ name_id(judge->owners[past->serial] ?: ""), *spent};
    size_t at = 0;

    buf_foreach(const struct kept_budget, kept, &book->entries) {
        if (kept->id == given.id) {
            *spent = writes ? *spent : kept->spent;
            break;
        }
        at += sizeof(*kept);
    }
    if (!writes)
        return 0;
    if (at == book->entries.size)
        buf_put(&book->entries, &given, sizeof(given));
    else
        memcpy(book->entries.data + at, &given, sizeof(given));
    if (book->fd >= 0 && pwrite(book->fd, &given, sizeof(given), (off_t)at) != sizeof(given))
        return -EIO;
    return buf_result(&book->entries);
}

static struct tool_keeper keeper_of(struct lone_judge *judge)
{
    struct tool_keeper keeper = {.never_asks = {judge->never_asks},
                                 .has_approvers = judge->is_approved != NULL};

    for (u32 i = 0; i < MAX_LAYERS; i++)
        keeper.pasts[i] = (struct tool_past){judge->marks[i], keep_budget, judge, i, false};
    return keeper;
}

static u64 record_text(struct lone_judge *judge, const char *type, struct buf *members,
                       bool durable)
{
    const u64 seq =
        members->failed ? 0 : journal_add(judge->journal, type, buf_text(members), durable);

    if (!seq)
        say("%s", judge->journal->error.text);
    return seq;
}

u64 lone_record(struct lone_judge *judge, const char *type, json_t *members, bool durable)
{
    json_auto_t *owned = members;
    auto_buf struct buf text = {};

    put_text_member(&text, "agent", judge->name);
    put_text_member(&text, "policy", judge->policy);
    put_json_members(&text, owned);
    return record_text(judge, type, &text, durable);
}

int lone_adopt(struct lone_judge *judge, const char *name, const char *text)
{
    return sha256_hex(text, strlen(text), judge->policy) == 0 &&
                   lone_record(judge, "policy", json_pack("{ss ss}", "name", name, "text", text),
                               false)
               ? 0
               : -EIO;
}

static u64 record_call(struct lone_judge *judge, const json_t *request, const json_t *judgement)
{
    auto_buf struct buf details = {}, text = {};
    struct decision decision =
        describe_tool_call(request, judgement, json_optional(request, "arguments"), &details);
    const u64 layer = json_count(judgement, "layer");

    decision.agent = judge->name;
    decision.layer = layer && layer < MAX_LAYERS ? judge->owners[layer] : NULL;
    decision.policy = judge->policy;
    decision.subject = judge->subject;
    put_decision(&text, &decision);
    return record_text(judge, "decision", &text, false);
}

static bool set_mark(struct lone_judge *judge, size_t layer, const char *name)
{
    const u64 id = name_id(name);

    for (size_t i = 0; i < MAX_AGENT_MARKS && layer < MAX_LAYERS; i++)
        if (!judge->marks[layer][i] || judge->marks[layer][i] == id)
            return EXCHANGE(judge->marks[layer][i], id) ||
                   lone_record(judge, "agent",
                               json_pack("{ss ss}", "event", "marked", "mark", name), false);
    return false;
}

/* Nothing is spent on a call that is to wait. */
static json_t *judge_call(struct lone_judge *judge, const json_t *request)
{
    struct tool_keeper keeper = keeper_of(judge);
    json_t *judgement = judge_tool(request, &keeper);

    if (streq(json_text(judgement, "outcome"), "hold") &&
        (keeper.is_approved = judge->is_approved(request, judgement)))
        json_decref(EXCHANGE(judgement, judge_tool(request, &keeper)));
    return judgement;
}

static json_t *lone_judgement(struct lone_judge *judge, const json_t *request)
{
    json_t *judgement = judge_call(judge, request);
    json_auto_t *layers = json_incref(json_object_get(judgement, "marks"));

    json_foreach_index(i, marks, layers)
        json_foreach_item(mark, marks)
            if (!set_mark(judge, i, json_string_value(mark)))
                json_decref(EXCHANGE(judgement, tool_fault("Its mark could not be set.")));
    if (is_recorded_later(request, judgement))
        return judgement;

    const u64 seq = record_call(judge, request, judgement);
    if (!seq)
        json_decref(EXCHANGE(judgement, tool_fault("The call could not be recorded.")));
    (void)json_object_set_new(judgement, "id", json_integer((json_int_t)seq));
    return judgement;
}

static json_t *check_offers(struct lone_judge *judge, const json_t *request)
{
    auto_arena struct arena arena = {};
    json_t *changed = NULL;
    struct error error = {"the log's folder cannot be locked"};

    if (journal_lock(judge->journal) == 0)
        (void)check_offered_tools(
            judge->journal->dir,
            accepted_file(&arena, json_optional(request, "server") ?: judge->name),
            json_object_get(request, "tools"), &changed, &error);
    journal_unlock(judge->journal);
    return changed ? json_pack("{so}", "changed", changed)
                   : json_pack("{so}", "error", json_lossless(error.text));
}

json_t *lone_serve(struct lone_judge *judge, const json_t *request)
{
    const char *action = json_text(request, "do");

    if (streq(action, "judge"))
        return lone_judgement(judge, request);
    if (streq(action, "pass"))
        return json_pack("{ss}", "outcome", "allow");
    if (streq(action, "offer"))
        return check_offers(judge, request);
    if (streq(action, "settle"))
        return json_pack("{sb}", "recorded",
                         lone_record(judge, "approval", tool_approval(request), true) != 0);
    if (streq(action, "note"))
        (void)lone_record(judge, "agent", tool_note(request), false);
    return json_object();
}

bool lone_take_call(struct lone_judge *judge, const json_t *request)
{
    const struct tool_keeper keeper = keeper_of(judge);
    const int r = spend_tokens(request, &keeper);

    if (r < 0)
        say("cannot count what was spent, in %s/" BOOK_FILE, judge->journal->folder);
    return record_call(judge, request, json_object_get(request, "judgement")) && r == 0;
}

bool lone_take_finding(struct lone_judge *judge, const json_t *request)
{
    return lone_record(judge, "finding", describe_finding(request), false) &&
           (!json_optional(request, "mark") ||
            set_mark(judge, json_count(request, "layer"), json_text(request, "mark")));
}
