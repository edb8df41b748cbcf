// SPDX-License-Identifier: Apache-2.0
#include "cli/view.h"

#include "base/places.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "client/connection.h"
#include "policy/lang/model.h"

#include <limits.h>

static int read_choice(const struct options *options, enum option_id id, const char *const *words,
                       const char **ret, struct error *error)
{
    const int index = options->values[id] ? find_word(options->values[id], words) : 0;

    if (index < 0) {
        auto_buf struct buf choices = {};

        for (const char *const *word = words; *word; word++)
            buf_printf(&choices, "%s%s", word == words ? "" : word[1] ? ", " : " or ", *word);
        return fail(error, -EINVAL, "\"%s\" is not %s; expected %s", options->values[id],
                    id == OPT_OP ? "an operation" : "a verdict", buf_text(&choices));
    }
    *ret = options->values[id] ? words[index] : NULL;
    return 0;
}

static int read_bound(const struct options *options, enum option_id id, struct bound *ret,
                      struct error *error)
{
    const char *text = options->values[id];
    auto_buf struct buf time = {};
    u64 ns = 0;

    if (!text || parse_number(text, LLONG_MAX, &ret->seq) == 0)
        return 0;
    if (parse_age(text, &ns) == 0)
        ns = ns < wall_ns() ? wall_ns() - ns : 0;
    else if (parse_time(text, &ns) < 0)
        return fail(error, -EINVAL,
                    "--%s takes a record's seq, a time such as 2030-01-31T09:00:00Z or an age such "
                    "as 2h, and not \"%s\"",
                    option_texts[id].name, text);
    put_time(&time, ns);
    (void)snprintf(ret->time, sizeof(ret->time), "%s", buf_text(&time));
    return 0;
}

static int read_format(const struct options *options, enum format *ret, struct error *error)
{
    static const char *const formats[] = {"text", "json", "ocsf", NULL};
    const char *name = options->values[OPT_FORMAT]
                           ?: formats[options->values[OPT_JSON] ? FORMAT_JSON : FORMAT_TEXT];
    const int format = find_word(name, formats);

    if (format < 0 || (format == FORMAT_TEXT && options->values[OPT_JSON]))
        return fail(error, -EINVAL, "--format takes %sjson or ocsf, and not \"%s\"",
                    options->values[OPT_JSON] ? "" : "text, ", name);
    *ret = format;
    return 0;
}

int read_view(const struct options *options, struct view *ret, struct error *error)
{
    const char *no_colour = getenv("NO_COLOR");

    *ret = (struct view){.agent = options->values[OPT_AGENT],
                         .until.seq = ~0ULL,
                         .colour = isatty(STDOUT_FILENO) && !(no_colour && *no_colour)};
    return read_bound(options, OPT_SINCE, &ret->since, error) ?: read_bound(options, OPT_UNTIL, &ret->until, error)
           ?: read_format(options, &ret->format, error) ?: read_choice(options, OPT_OP, op_names, &ret->op, error)
               ?: read_choice(options, OPT_VERDICT, verdict_names, &ret->verdict, error);
}

const char *current_log(const struct options *options, bool is_signed)
{
    auto_connection struct connection connection = NO_HASTY_CONNECTION;
    const char *folder = options->values[OPT_DIR] ?: place(PLACE_LOG);
    struct error ignored;

    if (streq(folder, place(PLACE_LOG)) && connect_to(&connection, CONTROL_SOCKET, &ignored) == 0)
        (void)ask_daemon(&connection, json_pack("{ss sb}", "do", "sync", "sign", is_signed), NULL,
                         &ignored);
    return folder;
}

int log_status(int result, const struct error *error)
{
    return exit_status(result == -ENOENT || result == -ENOTDIR ? -EINVAL : result, error);
}

bool may_read_log(const struct options *options)
{
    return options->values[OPT_DIR] || access(place(PLACE_LOG), R_OK | X_OK) == 0 ||
           errno != EACCES;
}

int show_own_history(struct view *view, u64 last, struct error *error)
{
    auto_connection struct connection connection = NO_CONNECTION;
    struct line line;
    int r = connect_to(&connection, CONTROL_SOCKET, error) ?: ask_daemon(&connection, json_pack("{ss}", "do", "sync"), NULL, error)
        ?: send_request(&connection, json_pack("{ss sI ss*}", "do", "history", "until", (json_int_t)(last > LLONG_MAX ? 0 : last), "agent", view->agent), error);

    while (r == 0 && (r = receive_line(&connection, &line, error)) == 0) {
        json_auto_t *record = json_loadb(line.text, line.size, 0, NULL);

        if (json_object_get(record, "seq")) {
            show_line(view, &line);
            continue;
        }
        if (json_flag(record, "is_cut"))
            say("that is only the latest 4 MiB or more of your records; --until SEQ shows earlier "
                "ones");
        return json_flag(record, "end") ? 0 : fail(error, -EIO, "%s", json_text(record, "error"));
    }
    return r;
}
