// SPDX-License-Identifier: Apache-2.0
#include "kube/api.h"

#include "base/file.h"
#include "base/text.h"
#include "base/time.h"

#include <fcntl.h>
#include <sys/param.h>

#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define MAX_CREDENTIAL_BYTES (1U << 20)
#define LONGEST_RESPITE_S 60

int api_check_environment(struct error *error)
{
    if (getenv("KUBERNETES_SERVICE_HOST") && getenv("KUBERNETES_SERVICE_PORT"))
        return 0;
    return fail(error, -EINVAL,
                "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must name the API server, as "
                "they do in a pod");
}

static int read_credential(const char *name, struct buf *out, struct error *error)
{
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/%s", getenv("AGBPF_ACCOUNT_DIR") ?: ACCOUNT_FOLDER, name);

    const int r = read_file_at(AT_FDCWD, buf_text(&path), MAX_CREDENTIAL_BYTES, out);
    while (out->size && strchr("\r\n", out->data[out->size - 1]))
        out->size--;
    return r < 0 ? fail(error, r, "cannot read %s as user %u: %m", buf_text(&path), geteuid()) : 0;
}

char *own_namespace(void)
{
    auto_buf struct buf name = {};

    return read_credential("namespace", &name, &(struct error){}) < 0 ? NULL
                                                                      : strdup(buf_text(&name));
}

/* Keeps to the way that last worked. The first is the Service's own, and the certificate must be
 * good for that on all of them. */
static int send_by_any_way(struct request_to request, struct response *ret, struct error *error)
{
    static size_t way;
    auto_free char *list = strdup(getenv(ADDRESSES_VARIABLE) ?: "");
    const char *ways[1 + MAX_API_ADDRESSES] = {};
    size_t count = 1;
    struct error later;
    int first = 0;

    for (char *rest = list; rest && count < COUNT_OF(ways) && *rest;)
        ways[count++] = strsep(&rest, " ");
    for (size_t tried = 0; tried < count; tried++, way++) {
        request.by_way_of = ways[way % count];

        const int r = http_send(&request, ret, &later);
        if (r < 0 && (!tried || ret->status))
            *error = later;
        if (r == 0 || ret->status)
            return r;
        first = first ?: r;
    }
    return first;
}

/* A server that is overloaded says in Retry-After how many seconds it wants to be left alone. */
static int send_when_welcome(struct request_to request, struct response *ret, struct error *error)
{
    static u64 welcome_ns;
    const u64 now = boot_ns();

    if (welcome_ns > now)
        (void)usleep((welcome_ns - now) / 1000);

    const int r = send_by_any_way(request, ret, error);
    welcome_ns = boot_ns() + MIN(ret->retry_after_s, LONGEST_RESPITE_S) * NSEC_PER_SEC;
    return r;
}

int api_send(struct request_to request, struct response *ret, struct error *error)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST") ?: "";
    auto_buf struct buf url = {}, token = {}, authorities = {};

    buf_puts(&token, "Authorization: Bearer ");

    const int r = api_check_environment(error) ?: read_credential("token", &token, error)
                      ?: read_credential("ca.crt", &authorities, error);
    if (r < 0)
        return r;
    buf_printf(&url, strchr(host, ':') ? "https://[%s]:%s%s" : "https://%s:%s%s", host,
               getenv("KUBERNETES_SERVICE_PORT") ?: "", request.url);
    request.url = buf_text(&url);
    request.authorities = buf_text(&authorities);
    request.limit = MAX_API_BYTES;
    request.headers =
        TEXTS(buf_text(&token), "Accept: application/json",
              streq(request.method ?: "", "PATCH") ? "Content-Type: application/merge-patch+json"
                                                   : "Content-Type: application/json");
    return send_when_welcome(request, ret, error);
}

int api_failure(long status, const json_t *object, struct error *error)
{
    const char *message = json_text(object, "message");

    return fail(error,
                status == 410   ? -ESTALE
                : status == 409 ? -EEXIST
                : status == 504 ? -ETIMEDOUT
                                : -EIO,
                "the API server answered with status %ld%s%s", status, *message ? ": " : "",
                message);
}

int api_call(const char *method, const char *path, const json_t *body, json_t **ret,
             struct error *error)
{
    auto_response struct response response = {};
    auto_buf struct buf text = {};

    if (body)
        put_json_line(&text, body);

    const int r = api_send((struct request_to){.url = path,
                                               .body = text.data,
                                               .size = text.size,
                                               .timeout_s = API_TIMEOUT_S,
                                               .method = method},
                           &response, error);
    if (r < 0)
        return r;

    json_auto_t *reply = json_loadb(response.body.data, response.body.size, JSON_ALLOW_NUL, NULL);
    if (response.status / 100 != 2)
        return api_failure(response.status, reply, error);
    if (!json_is_object(reply))
        return fail(error, -EBADMSG, "the API server's answer is not a JSON object");
    if (ret)
        *ret = TAKE_PTR(reply);
    return 0;
}
