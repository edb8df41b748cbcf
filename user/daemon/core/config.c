// SPDX-License-Identifier: Apache-2.0
#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "base/time.h"
#include "daemon/core/config_parts.h"
#include "policy/lang/resources.h"

#include <fcntl.h>
#include <netdb.h>

#define MAX_CONFIG_BYTES (1U << 20)
#define DEFAULT_MIN_AGE_NS (30 * DAY_NS)
#define LEAST_TOKEN_BYTES 16

static void report_unreadable(struct context *context, const char *path, int r, struct position at)
{
    report_of_host(context, at, "cannot read %s: %s", path,
                   r == -EFBIG ? "it is over the limit of 1 MiB" : strerror(-r));
}

/* It names commands that root will run. Returns false, with that reported, if it will not do. */
static bool read_roots_file(struct context *context, const char *path, mode_t forbidden,
                            struct position at, struct buf *text)
{
    auto_close int fd = or_errno(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status = {};
    const int r = fd < 0 ? fd : or_errno(fstat(fd, &status)) ?: read_fd(fd, MAX_CONFIG_BYTES, text);

    if (r < 0)
        report_unreadable(context, path, r, at);
    else if ((status.st_uid != 0 && status.st_uid != geteuid()) || (status.st_mode & forbidden))
        report_of_host(context, at, "%s must be root's, and nobody else may %s it", path,
                       forbidden & S_IROTH ? "read or write" : "write");
    else
        return true;
    return false;
}

const char *read_named_file(struct context *context, const struct node *node, const char *key,
                            mode_t forbidden)
{
    const char *path = read_text(context, node, key),
               *slash = path ? strrchr(node->at.file, '/') : NULL;
    auto_buf struct buf text = {};

    if (slash && path[0] != '/')
        path = arena_printf(&context->arena, "%.*s/%s", (int)(slash - node->at.file), node->at.file,
                            path);
    return path && read_roots_file(context, path, forbidden, node->at, &text)
               ? arena_text(&context->arena, &text)
               : NULL;
}

const char *read_secret_line(struct context *context, const struct node *node, const char *key)
{
    const char *text = read_named_file(context, node, key, 0066);

    if (!text)
        return NULL;
    text += byte_order_mark_size(text);
    return arena_copy(&context->arena, text, strcspn(text, "\r\n"));
}

u64 read_size(struct context *context, const struct node *node, const char *key, u64 least,
              u64 fallback)
{
    const char *text = read_text(context, node, key);
    const u64 size = text ? parse_size(text) : fallback;

    if (node && text && size < least)
        report(context, node->at,
               "\"%s\" is not a size of at least %llu bytes, such as 64K, 10M or 2G", text, least);
    return size;
}

static u64 read_span(struct context *context, const struct node *node, const char *key,
                     u64 fallback_ns)
{
    const char *text = read_text(context, node, key);
    u64 ns = fallback_ns;

    if (text && (parse_age(text, &ns) < 0 || ns < NSEC_PER_SEC))
        report(context, node->at, "\"%s\" is not a duration from 1s to 36500d, such as 5m or 90d",
               text);
    return ns;
}

bool split_address(struct arena *arena, const char *text, const char *fallback,
                   const char **ret_host, const char **ret_port)
{
    const bool bracketed = text[0] == '[';
    const size_t size = strcspn(text + bracketed, bracketed ? "]" : ":");
    const char *rest = bracketed ? after_prefix(text + 1 + size, "]") : text + size;
    u64 port = 0;

    *ret_host = arena_copy(arena, text + bracketed, size);
    *ret_port = !rest ? NULL : *rest ? after_prefix(rest, ":") : fallback;
    return *ret_port && parse_number(*ret_port, 65535, &port) == 0 && port &&
           !strpbrk(*ret_host, "/ @");
}

static void read_log(struct config *config, const struct node *node)
{
    static const char *const keys[] = {"segmentSize", "compress", "checkpointEvery", "heartbeat",
                                       NULL};
    struct context *context = &config->context;
    const struct node *values[COUNT_OF(keys) - 1];

    read_fields(context, node, "log", keys, values);
    config->log = (struct log_settings){
        read_size(context, values[0], keys[0], LEAST_SEGMENT_BYTES, DEFAULT_SEGMENT_BYTES),
        !values[1] || read_flag(context, values[1], keys[1]),
        read_span(context, values[2], keys[2], 5 * NSEC_PER_SEC),
        read_span(context, values[3], keys[3], 300 * NSEC_PER_SEC)};
}

static bool is_off(const struct node *node)
{
    /* Helm reads YAML 1.1, in which the two are the same. */
    return node && find_word(node->text ?: "", TEXTS("off", "false")) >= 0;
}

static void read_retention(struct config *config, const struct node *node)
{
    static const char *const keys[] = {"maxSize", "maxAge", "minAge", NULL};
    struct context *context = &config->context;
    struct retention *limits = &config->retention;
    const struct node *values[COUNT_OF(keys) - 1];

    read_fields(context, node, "retention", keys, values);
    config->has_default_size = !values[0];
    if (!is_off(values[0]))
        limits->max_bytes = read_size(context, values[0], keys[0], LEAST_SEGMENT_BYTES, 0);
    if (!is_off(values[1]))
        limits->max_age_ns = read_span(context, values[1], keys[1], 0);
    if (!is_off(values[2]))
        limits->min_age_ns = read_span(context, values[2], keys[2], DEFAULT_MIN_AGE_NS);
    if (!limits->max_age_ns || limits->min_age_ns <= limits->max_age_ns)
        return;
    if (values[2])
        report(context, values[2]->at, "\"minAge\" is longer than \"maxAge\"");
    limits->min_age_ns = limits->max_age_ns;
}

static void read_metrics(struct config *config, const struct node *node)
{
    static const char *const keys[] = {"listen", "tokenFile", NULL};
    static const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_PASSIVE,
                                          .ai_socktype = SOCK_STREAM};
    struct context *context = &config->context;
    const struct node *values[COUNT_OF(keys) - 1];
    const char *host, *port;

    read_fields(context, node, "metrics", keys, values);
    config->metrics_token = read_secret_line(context, values[1], keys[1]);
    if (config->metrics_token && strlen(config->metrics_token) < LEAST_TOKEN_BYTES)
        report(context, values[1]->at,
               "the token, which is the file's first line, needs %d bytes at least",
               LEAST_TOKEN_BYTES);

    const char *text = read_text(context, values[0], keys[0]);
    if (text && (!split_address(&context->arena, text, NULL, &host, &port) ||
                 getaddrinfo(streq(host, "localhost") ? "127.0.0.1"
                             : *host                  ? host
                                                      : "0.0.0.0",
                             port, &hints, &config->metrics_address) != 0))
        report(context, values[0]->at,
               "\"%s\" is not an IP address and a port, such as 127.0.0.1:9464", text);
}

static bool has_only_comments(const char *text)
{
    for (text += strspn(text, " \t\r\n"); *text == '#'; text += strspn(text, " \t\r\n"))
        text += strcspn(text, "\n");
    return !*text;
}

/* TEXT is NULL if there is none. */
static void read_config(struct config *config, const char *path, struct buf *text)
{
    static const char *const keys[] = {"log", "retention", "metrics", "notifiers", "exports", NULL};
    struct context *context = &config->context;
    const struct node *values[COUNT_OF(keys) - 1];

    read_fields(context,
                text && !has_only_comments(buf_text(text) + byte_order_mark_size(buf_text(text)))
                    ? parse_document(context, path, buf_text(text), text->size)
                    : NULL,
                "the configuration", keys, values);
    read_log(config, values[0]);
    read_retention(config, values[1]);
    read_metrics(config, values[2]);

    foreach_node(notifier, values[3])
        read_notifier(config, *notifier);
    foreach_node(export, values[4])
        read_export(config, *export);
}

const char *config_read_own(struct config *config)
{
    struct context *context = &config->context;
    const char *path = arena_printf(&context->arena, "%s/agbpf.yaml", place(PLACE_CONFIG));
    auto_buf struct buf text = {};
    struct stat status;
    const bool exists = lstat(path, &status) == 0 || errno != ENOENT;

    read_config(config, path,
                exists &&
                        read_roots_file(context, path, 0022, (struct position){.file = path}, &text)
                    ? &text
                    : NULL);
    return exists ? path : NULL;
}

void config_read_other(struct config *config, const char *path)
{
    auto_buf struct buf text = {};
    const int r = read_file_at(AT_FDCWD, path, MAX_CONFIG_BYTES, &text);

    config->context.is_for_elsewhere = r >= 0;
    if (r < 0)
        report_unreadable(&config->context, path, r, (struct position){.file = path});
    else
        read_config(config, path, &text);
}

static int load(bool takes_users_on_trust, struct config *ret, struct error *error)
{
    CLEANUP(config_done) struct config config = {.takes_users_on_trust = takes_users_on_trust};
    auto_buf struct buf problems = {};

    (void)config_read_own(&config);
    vec_foreach(diagnostic, &config.context.diagnostics) {
        buf_puts(&problems, problems.size ? "; " : "");
        put_diagnostic(&problems, diagnostic);
    }
    if (config.context.errors)
        return fail(error, -EBADMSG, "%s", buf_text(&problems));
    *ret = EXCHANGE(config, (struct config){});
    return 0;
}

int config_load(struct config *ret, struct error *error)
{
    return load(false, ret, error);
}

int config_load_unchecked(struct config *ret, struct error *error)
{
    return load(true, ret, error);
}

static int run_check(void)
{
    CLEANUP(config_done) struct config config = {};
    struct error error = {};

    if (config_load(&config, &error) == 0)
        return 0;
    (void)fwrite(&error, sizeof(error), 1, stdout);
    return EXIT_FINDING;
}

/* It reads only root's own files, some of which are closed to others. */
const struct job config_job = {"config-helper", .run = run_check, .rights = MAY_DO_ANYTHING,
                               .patience_s = 30};

void config_done(struct config *config)
{
    if (config->metrics_address)
        freeaddrinfo(config->metrics_address);
    context_done(&config->context);
}
