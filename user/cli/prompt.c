// SPDX-License-Identifier: Apache-2.0
#include "cli/prompt.h"

#include "base/text.h"
#include "base/time.h"
#include "cli/questions.h"
#include "cli/refusals.h"
#include "cli/vm.h"

#define STEP_MS 40
#define FOOTER_ROWS 3
#define LEAST_ROWS 8
#define CONTROL_C 3

static void tell_of_question(const struct run *run, const json_t *call)
{
    const u64 id = json_count(call, "id");
    /* The command may have the terminal in raw mode. */
    const char *newline = isatty(STDERR_FILENO) ? "\r\n" : "\n";
    auto_buf struct buf line = {};

    put_refusal(&line, call);
    line.size -= line.size > 0;
    (void)fprintf(stderr,
                  "agbpf: waiting for approval: %s%s       Within %llu s, in another terminal: "
                  "%sagbpf approve %llu%s (or deny %llu, or approvals --watch)%s",
                  buf_text(&line), newline, json_count(call, "seconds_left"),
                  (geteuid() || uses_vm()) && json_flag(call, "may_answer") ? "" : "sudo ", id,
                  vm_option(), id, newline);
}

static bool can_prompt(const struct run *run)
{
    return relay_is_foreground(&run->relay) && !streq(getenv("TERM") ?: "dumb", "dumb") &&
           run->job.status < 0;
}

static json_t *next_question(const struct run *run)
{
    json_foreach_item(call, run->questions) {
        if (can_prompt(run) && !json_flag(call, "is_put_off"))
            return call;
        if (!can_prompt(run) && !json_flag(call, "is_told"))
            tell_of_question(run, call);
        set_member(call, "is_told", json_true());
    }
    return NULL;
}

static void put_title(struct buf *out, const struct run *run, const json_t *call)
{
    const u64 now = boot_ns(), deadline = json_count(call, "deadline");
    const u64 left = deadline > now ? (deadline - now) / NSEC_PER_SEC : 0;
    const size_t alike = count_alike(run, call), others = json_array_size(run->questions) - alike;

    buf_printf(out, " agbpf: %s needs your approval, %llu:%02llu left", run->launch.agent,
               left / 60, left % 60);
    if (alike > 1)
        buf_printf(out, " (%zu calls alike)", alike);
    if (others)
        buf_printf(out, " (%zu more to come)", others);
    buf_putc(out, ' ');
}

static void draw_footer(struct run *run, const json_t *call)
{
    struct prompt *prompt = &run->prompt;
    auto_arena struct arena arena = {};
    auto_buf struct buf saves = {}, status = {};
    struct proposal proposal;
    const bool has_rule = rule_for_question(run, &arena, call, &proposal);
    const char *keys = has_rule
                           ? " y once   a for this agent   A always   n no   r no, with a reason "
                           : " y once   a for this agent   n no   r no, with a reason ";

    if (has_rule) {
        buf_puts(&saves, "Always saves, for this project: ");
        put_proposal_summary(&saves, &proposal);
        buf_puts(&saves,
                 json_flag(json_object_get(call, "follows"), "signs") ? ", and ssh-agent" : "");
    }
    buf_puts(&status, prompt->is_typing ? "Reason: " : "");
    put_display(&status, prompt->is_typing ? buf_text(&prompt->reason) : prompt->status.text);
    if (prompt->is_typing)
        keys = " Enter says no, and tells the agent why   Esc goes back ";
    if (!json_flag(call, "may_answer"))
        keys = arena_printf(&arena,
                            " It needs root or an approver: agbpf approve %llu   q hides this ",
                            json_count(call, "id"));
    screen_row(&prompt->screen, "", buf_text(&saves));
    screen_row(&prompt->screen, "1", buf_text(&status));
    screen_row(&prompt->screen, "7", keys);
}

/* Another program in a pipeline may have written over it, so then it is drawn whole each second. */
static void draw(struct run *run, const json_t *call)
{
    struct screen *screen = &run->prompt.screen;
    auto_buf struct buf title = {}, out = {};

    screen->fd = run->relay.terminal;
    screen_begin(screen);
    put_title(&title, run, call);
    screen_row(screen, "7", buf_text(&title));
    if (screen->rows >= 2 * LEAST_ROWS)
        screen_row(screen, "", "");
    draw_call(screen, call, FOOTER_ROWS, &run->prompt.paging);
    draw_footer(run, call);
    if (!screen_finish(screen))
        return;
    if (run->relay.is_piped)
        put_known_state(&out);
    buf_put(&out, screen->shown.data, screen->shown.size);
    relay_show(&run->relay, &out);
}

static void pause_agent(const struct run *run, bool is_paused)
{
    if (run->relay.is_piped)
        (void)run_asks(run, json_pack("{ss sb}", "do", "pause", "paused", is_paused),
                       &(struct error){});
}

static void show_question(struct run *run, const json_t *call)
{
    struct prompt *prompt = &run->prompt;
    auto_buf struct buf probes = {};

    if (!run->relay.is_covered) {
        pause_agent(run, true);
        relay_cover(&run->relay);
    }
    prompt->id = json_count(call, "id");
    prompt->paging = (struct paging){};
    prompt->is_typing = false;
    prompt->screen.shown.size = prompt->reason.size = 0;
    draw(run, call);
    keys_begin(&prompt->keys, prompt->screen.rows, prompt->screen.columns,
               EXCHANGE(run->relay.backlog, 0), boot_ns(), &probes);
    buf_putc(&probes, '\a');
    relay_show(&run->relay, &probes);
}

void prompt_close(struct run *run)
{
    run->prompt.id = 0;
    if (!run->relay.is_covered)
        return;
    relay_uncover(&run->relay);
    pause_agent(run, false);
    /* An approval went through, but its rule did not. */
    if (run->prompt.status.text[0] && !run->prompt.is_advice)
        (void)fprintf(stderr, "agbpf: %s\r\n", run->prompt.status.text);
    run->prompt.status.text[0] = '\0';
}

static void press(struct run *run, json_t *call, int key)
{
    struct prompt *prompt = &run->prompt;
    struct error *status = &prompt->status;

    status->text[0] = '\0';
    if ((prompt->is_advice = key == KEY_IGNORED || prompt->screen.rows < LEAST_ROWS))
        error_format(status, 0,
                     key == KEY_IGNORED
                         ? "That may have been meant for the agent. Read this, then press one key."
                         : "The window is too small to show the call.");
    else if (key == 'y' || key == 'a' || key == 'A')
        (void)approve_question(run, call,
                               key == 'y'   ? FOR_THIS_CALL
                               : key == 'a' ? FOR_THIS_AGENT
                                            : FOR_GOOD,
                               status);
    else if (key == 'n' || key == CONTROL_C)
        (void)deny_question(run, call, "", status);
    else if (key == 'q')
        set_member(call, "is_put_off", json_true());
    prompt->is_typing = key == 'r';
    turn_page(&prompt->paging, key);
}

static void type_reason(struct run *run, const json_t *call, int key)
{
    struct prompt *prompt = &run->prompt;

    if (!(prompt->is_typing = edit_reason(&prompt->reason, key)) && key == '\r')
        (void)deny_question(run, call, buf_text(&prompt->reason), &prompt->status);
}

static void take_input(struct run *run, const struct buf *typed)
{
    struct prompt *prompt = &run->prompt;
    auto_buf struct buf text = {};

    struct buf *taker = prompt->is_typing ? &text : NULL;

    /* The prompt is only waiting to be taken down. */
    if (!json_array_size(run->questions))
        taker = &run->relay.input;
    if (typed->size)
        keys_take(&prompt->keys, typed->data, typed->size, boot_ns(), &run->relay.input, taker);
    for (size_t i = 0;
         i < text.size && prompt->is_typing && json_find(run->questions, "id", prompt->id); i++)
        type_reason(run, json_find(run->questions, "id", prompt->id), (u8)text.data[i]);

    const int key = keys_next(&prompt->keys, boot_ns());
    json_t *call = json_find(run->questions, "id", prompt->id);
    if (key != KEY_NONE && call)
        prompt->is_typing ? type_reason(run, call, key) : press(run, call, key);
}

int prompt_step(struct run *run, const struct buf *typed)
{
    if (run->relay.is_covered)
        take_input(run, typed);

    const json_t *call = next_question(run);
    /* Otherwise the terminal's answers to our questions would go to the command. */
    const bool may_move_on = !run->relay.is_covered || !can_prompt(run) ||
                             keys_are_settled(&run->prompt.keys, boot_ns());

    if (call && json_count(call, "id") == run->prompt.id)
        draw(run, call);
    else if (call && may_move_on)
        show_question(run, call);
    else if (may_move_on)
        prompt_close(run);
    return run->relay.is_covered ? STEP_MS : -1;
}
