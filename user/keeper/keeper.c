// SPDX-License-Identifier: Apache-2.0
#include "keeper/keeper.h"

#include "base/file.h"
#include "base/socket.h"
#include "base/text.h"
#include "keeper/logins.h"
#include "keeper/placeholders.h"
#include "keeper/sources.h"
#include "keeper/variables.h"
#include "models/client.h"
#include "policy/lang/credentials.h"
#include "policy/lang/parse.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define REREAD_S 60
#define ANSWER_PATIENCE_S 10

struct kept {
    struct buf value, placeholder;
    u64 renewed_ns;
};

struct keeper {
    const struct policy *policy;
    const char *home;
    struct buf authorities;
    bool has_begun;
    struct kept kept[MAX_CREDENTIALS];
};

int make_door(int ends[static 2])
{
    return or_errno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
}

int ask_keeper(int door, const char *question)
{
    auto_close int ours = -EBADF, theirs = -EBADF;
    const int r = open_pair(&ours, &theirs);

    return r ?: send_descriptors(door, question, &theirs, 1, MSG_DONTWAIT) ?: TAKE_FD(ours);
}

static int read_value(struct keeper *keeper, const struct credential *credential, enum need need,
                      struct error *error)
{
    struct kept *kept = &keeper->kept[credential - keeper->policy->credentials.items];
    const enum login login = find_word(credential->from.items[0], login_names);
    auto_buf struct buf value = {};
    const int r =
        credential->source != FROM_LOGIN
            ? read_source(credential, &value, error)
            : login_token(&(struct login_request){login, keeper->home,
                                                  buf_text(&keeper->authorities), need,
                                                  buf_text(&kept->value), &kept->renewed_ns},
                          &value, error);

    if (r < 0)
        return fail(error, r, "the credential %s cannot be had: %s", credential->name, error->text);
    if (!kept->placeholder.size && credential->source == FROM_LOGIN)
        put_login_placeholder(&kept->placeholder, login);
    else if (!kept->placeholder.size)
        put_placeholder(&kept->placeholder, credential->name, buf_text(&value));
    kept->value = EXCHANGE(value, kept->value);
    return 0;
}

static json_t *describe(struct keeper *keeper, const struct credential *credential, u32 for_s)
{
    struct kept *kept = &keeper->kept[credential - keeper->policy->credentials.items];
    const bool changes = credential->source == FROM_FILE || credential->source == FROM_LOGIN;

    return json_pack("{ss ss so*}", "value", buf_text(&kept->value), "placeholder",
                     buf_text(&kept->placeholder), "for_s", changes ? json_integer(for_s) : NULL);
}

/* A login is renewed only when it is used, so that an agent starts with no network. */
static int begin(struct keeper *keeper, struct error *error)
{
    int r = read_authorities(keeper->policy, keeper->home, &keeper->authorities, error);

    vec_foreach(credential, &keeper->policy->credentials)
        r = r ?: read_value(keeper, credential, NEED_AS_IT_IS, error);
    keeper->has_begun = r == 0;
    return r;
}

static json_t *describe_everything(struct keeper *keeper)
{
    json_t *credentials = json_object();

    vec_foreach(credential, &keeper->policy->credentials)
        set_member(credentials, credential->name, describe(keeper, credential, 0));
    return json_pack("{so so so}", "credentials", credentials, "authorities",
                     json_lossless(buf_text(&keeper->authorities)), "variables",
                     credential_variables(keeper->policy, credentials));
}

static json_t *answer(struct keeper *keeper, const char *question)
{
    const bool was_refused = *question == '!';
    const struct credential *credential = credential_named(keeper->policy, question + was_refused);
    struct error error = {"the policy that the agent started with has no such credential"};
    const int r = keeper->has_begun ? 0 : begin(keeper, &error);

    if (r == 0 && streq(question, EVERYTHING))
        return describe_everything(keeper);
    if (r == 0 && credential &&
        read_value(keeper, credential, was_refused ? NEED_ANOTHER : NEED_VALID, &error) == 0)
        return describe(keeper, credential, REREAD_S);
    return json_pack("{so}", "error", json_lossless(error.text));
}

static void send_answer(struct keeper *keeper, const char *question, int socket)
{
    auto_buf struct buf text = {};

    (void)setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ANSWER_PATIENCE_S, 0},
                     sizeof(struct timeval));
    put_new_json_line(&text, answer(keeper, question));
    (void)write_all(socket, text.data, text.size);
}

/* One of each kind for a gateway, of which an agent may have several. */
static void start_inspector(const struct keeper *keeper, const char *kind, int socket)
{
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
    if (detector_named(kind))
        inspector_serve(detector_named(kind), keeper->home, socket);
}

static void keeper_done(struct keeper *keeper)
{
    for (size_t i = 0; i < COUNT_OF(keeper->kept); i++) {
        buf_done(&keeper->kept[i].value);
        buf_done(&keeper->kept[i].placeholder);
    }
    buf_done(&keeper->authorities);
}

/* No key on the terminal may end it between a login's renewal and its saving. */
void keep_credentials(const struct policy *policy, const char *home, int door)
{
    static const int ignored[] = {SIGINT, SIGQUIT, SIGHUP, SIGTSTP, SIGPIPE};
    CLEANUP(keeper_done) struct keeper keeper = {policy, home, .has_begun = false};

    (void)prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    for (ssize_t size = 1; size > 0;) {
        char question[MAX_RULE_NAME + 2] = "";
        int given[3] = {-EBADF, -EBADF, -EBADF};

        size = receive_with_stdio(door, question, sizeof(question) - 1, given);
        if (size > 0 && after_prefix(question, INSPECTOR_QUESTION))
            start_inspector(&keeper, after_prefix(question, INSPECTOR_QUESTION), given[0]);
        else if (size > 0)
            send_answer(&keeper, question, given[0]);
        for (size_t i = 0; i < COUNT_OF(given); i++)
            close_fd(&given[i]);
    }
}

static int run_keeper(void)
{
    auto_context struct context context = {};
    auto_buf struct buf text = {};

    if (read_fd(STDIN_FILENO, MAX_POLICY_BYTES, &text) < 0)
        return EXIT_UNABLE;

    const struct policy *policy = policy_parse(&context, buf_text(&text), text.size);
    if (!context.errors)
        keep_credentials(policy, "/nonexistent", handed("door"));
    return context.errors ? EXIT_UNABLE : 0;
}

const struct job keeper_job = {"keeper-helper", .run = run_keeper, .rights = MAY_DO_ANYTHING,
                               .descriptors = {"door"}};
