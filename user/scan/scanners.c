// SPDX-License-Identifier: Apache-2.0
/* The one way in which every other maker's scanner is installed, fed, run and read. */
#include "base/confine.h"
#include "base/embed.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/socket.h"
#include "base/text.h"
#include "scan/tool.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define MAX_REPORT_BYTES (256U << 20)

EMBED(installer, "user/scan/install/install");
EMBED(modelaudit_pins, "user/scan/install/modelaudit.txt");
EMBED(garak_pins, "user/scan/install/garak.txt");

static const struct tool *const tools[] = {&modelaudit_tool, &gitleaks_tool, &osv_tool,
                                           &garak_tool};

strings scanner_names(struct arena *arena)
{
    const char **names = arena_new(arena, const char *, COUNT_OF(tools) + 3);

    names[0] = "hidden-text";
    names[1] = "injection";
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        names[2 + i] = tools[i]->name;
    return (strings){names, COUNT_OF(tools) + 2, 0};
}

int install_scanners(struct arena *arena, const char *folder, const strings *names,
                     struct error *error)
{
    strings words = {};

    push_texts(arena, &words,
               TEXTS("sh", "-c", installer, "agbpf", folder, modelaudit_pins, garak_pins));
    vec_append(arena, &words, names);
    vec_push(arena, &words, NULL);
    (void)execv("/bin/sh", (char *const *)words.items);
    return fail(error, negative_errno(), "cannot run sh: %m");
}

const struct scan_file *file_named_in(const struct scan *scan, const char *text)
{
    const char *at = strstr(text, "in/");
    char *end = NULL;
    const size_t number = at ? strtoul(at + 3, &end, 10) : 0;

    return at && end > at + 3 && *end == '/' && number < scan->files.count
               ? &scan->files.items[number]
               : NULL;
}

void gaps_from_log(struct scan *scan, const char *log, const char *part)
{
    for (char *rest = arena_printf(scan->arena, "%s", log), *line; (line = strsep(&rest, "\n"));) {
        const struct scan_file *file = file_named_in(scan, line);

        if (*line && strstr(line, part))
            report_gap(scan, file ? file->shown : "", "%s", strstr(line, part));
    }
}

static int give_inputs(struct scan *scan, const struct tool *tool, const char *folder, bool *given)
{
    for (size_t i = 0; i < scan->files.count; i++) {
        const struct tool_input input = tool->input(scan, &scan->files.items[i]);

        if (!input.name)
            continue;

        auto_close int own =
            open_made_directory(arena_printf(scan->arena, "%s/in/%zu", folder, i), 0700);
        const int r = own < 0 ? own
                      : input.text
                          ? replace_file_at(own, input.name, input.text, strlen(input.text), false)
                          : or_errno(linkat(AT_FDCWD, input.place, own, input.name, 0));
        if (r < 0)
            return r;
        given[i] = true;
    }
    return 0;
}

/* The scanner wrote this folder, so the file could be a link to one of the user's, or a pipe. */
static json_t *load_report(const char *path, bool has_lines)
{
    auto_close int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    auto_buf struct buf text = {};
    const size_t manner = JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL;

    if (fd < 0 || read_fd(fd, MAX_REPORT_BYTES, &text) < 0 || !text.size)
        return NULL;
    if (!has_lines)
        return json_loadb(text.data, text.size, manner, NULL);

    json_t *lines = json_array();
    for (char *rest = (char *)buf_text(&text), *line; (line = strsep(&rest, "\n"));)
        append_item(lines, json_loads(line, manner, NULL) ?: json_null());
    return lines;
}

static const char *last_line(struct buf *log)
{
    while (log->size && strchr("\r\n", log->data[log->size - 1]))
        log->size--;

    const char *text = buf_text(log), *last = strrchr(text, '\n');
    return last ? last + 1 : text;
}

/* A child of ours holds the key and makes the requests, so the scanner needs no network at all. */
static int run_with_relay(struct scan *scan, const struct tool *tool, const char *folder, int log)
{
    const pid_t parent = getpid();
    auto_close int relays = -EBADF, tools_end = -EBADF;
    const pid_t relay = open_pair(&relays, &tools_end) < 0 ? -1 : fork();
    struct error error = {"cannot give up root"};

    if (relay < 0)
        return negative_errno();
    if (relay == 0) {
        close_fd(&tools_end);
        if (give_up_root(NOBODY, NOBODY) < 0 || die_with_parent(parent) < 0 ||
            relay_prompts(scan, relays, &error) < 0)
            (void)dprintf(log, "\n%s\n", error.text);
        _exit(0);
    }
    close_fd(&relays);
    const int status = run_in_sandbox(scan, tool, folder, log, tools_end);
    kill_child(relay);
    return status;
}

static void run_tool(struct scan *scan, const struct tool *tool, const char *folder, bool *given)
{
    const char *log_path = arena_printf(scan->arena, "%s/log", folder);
    auto_close int log = or_errno(open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    const int status = log < 0       ? log
                       : tool->input ? run_in_sandbox(scan, tool, folder, log, -EBADF)
                                     : run_with_relay(scan, tool, folder, log);
    json_auto_t *report =
        load_report(arena_printf(scan->arena, "%s" TOOL_REPORT, folder), !tool->input);
    auto_buf struct buf said = {};

    if (status == -ETIME)
        report_gap(scan, "", "it did not finish within --timeout");
    else if (status < 0 || read_file_at(AT_FDCWD, log_path, MAX_REPORT_BYTES, &said) < 0)
        report_gap(scan, "", "it cannot be run: %s", strerror(status < 0 ? -status : EFBIG));
    else if (!WIFEXITED(status) || WEXITSTATUS(status) > tool->last_good_status || !report)
        report_gap(scan, "", "it failed: %s", said.size ? last_line(&said) : "it said nothing");
    else
        tool->read(scan, &(struct tool_result){report, buf_text(&said), given});
}

static bool is_needed(struct scan *scan, const struct tool *tool)
{
    if (!tool->input)
        return scan->endpoint;
    vec_foreach(file, &scan->files)
        if (tool->input(scan, file).name)
            return true;
    return false;
}

/* The installer writes the version last. */
static void use_tool(struct scan *scan, const struct tool *tool)
{
    struct arena *arena = scan->arena;
    const char *folder = arena_printf(arena, "%s/%s", scan->scratch, tool->name);
    auto_close int in = open_made_directory(arena_printf(arena, "%s/in", folder), 0700);
    auto_close int tmp = open_made_directory(arena_printf(arena, "%s/tmp", folder), 0700);
    bool *given = arena_new(arena, bool, scan->files.count + 1);
    auto_buf struct buf version = {};

    scan->scanner = tool->name;

    int r = read_file_at(
        AT_FDCWD, arena_printf(arena, "%s/%s/version", scan->installed, tool->name), 100, &version);
    if (!is_needed(scan, tool) ||
        !begin_scanner(scan, tool->name, r < 0 ? "none" : last_line(&version)))
        return;
    if (r < 0)
        report_gap(scan, "", "it is not installed; run \"agbpf scan install\"");
    else if (tool->input && (r = give_inputs(scan, tool, folder, given)) < 0)
        report_gap(scan, "", "it cannot be given its files: %s", strerror(-r));
    else
        run_tool(scan, tool, folder, given);
}

void run_scanners(struct scan *scan)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        use_tool(scan, tools[i]);
    scan_prompts(scan, 0);
}
