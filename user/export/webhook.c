// SPDX-License-Identifier: Apache-2.0
#include "export/webhook.h"

#include "base/json.h"
#include "base/text.h"
#include "http/http.h"

#define ATTEMPTS 3
#define TIMEOUT_S 8

static int deliver(const struct request_to *request, struct error *error)
{
    auto_response struct response response = {};
    const int r = http_send(request, &response, error);

    if (r < 0 || response.status / 100 == 2)
        return r;
    return fail(error, is_passing_trouble(response.status) ? -EAGAIN : -EPROTO,
                "the server answered with status %ld", response.status);
}

static int run_webhook(void)
{
    json_auto_t *job = json_loadfd(STDIN_FILENO, 0, NULL);
    auto_buf struct buf signature = {};
    struct error error;
    int r = -EAGAIN;

    buf_printf(&signature, "X-Agbpf-Signature-256: sha256=%s", json_text(job, "signature"));

    const struct request_to post = {json_text(job, "url"),
                                    TEXTS("Content-Type: application/json", buf_text(&signature)),
                                    json_text(job, "body"),
                                    strlen(json_text(job, "body")),
                                    json_string_value(json_object_get(job, "authorities")),
                                    .timeout_s = TIMEOUT_S};
    for (unsigned attempt = 0; attempt < ATTEMPTS && r == -EAGAIN; attempt++) {
        (void)sleep(attempt);
        r = deliver(&post, &error);
    }
    if (r < 0)
        (void)fputs(error.text, stderr);
    return r < 0;
}

const struct job webhook_job = {"webhook-helper", .run = run_webhook,
                                .rights = MAY_READ_SYSTEM | MAY_CONNECT, .patience_s = 30,
                                .outlives_daemon = true};
