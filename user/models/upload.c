// SPDX-License-Identifier: Apache-2.0
/* Sending one blob to a registry. */
#include "base/text.h"
#include "models/transfer.h"

#define MAX_UNBROKEN_BYTES (8U << 20)
#define ATTEMPTS 3

struct upload {
    int fd;
    const struct meter *meter;
    u64 size, start;
    const char *url; /* or NULL, while none is begun */
};

static ssize_t give_bytes(void *data, char *bytes, size_t size, u64 offset)
{
    const struct upload *upload = data;

    show_meter(upload->meter, upload->start + offset);
    return pread(upload->fd, bytes, size, (off_t)(upload->start + offset));
}

/* Having this keeps a request that broke off from being sent again whole. */
static bool take_nothing(void *data, long status, struct buf *body)
{
    return true;
}

static int send_rest(struct registry *registry, struct upload *upload, struct error *error)
{
    auto_response struct response response = {};
    const char *range = upload->start ? arena_printf(&registry->arena, "Content-Range: %llu-%llu",
                                                     upload->start, upload->size - 1)
                                      : NULL;
    const struct request_to request = {
        upload->url,       TEXTS(range),         .size = upload->size - upload->start,
        .method = "PATCH", .limit = REPLY_BYTES, .take = take_nothing,
        .data = upload,    .is_long = true,      .give = give_bytes};
    const int r = registry_send(registry, &request, BLOB_TYPE, &response, error);

    if (r < 0)
        return response.status == 416 ? -EAGAIN : r;
    return registry_upload_place(registry, &response, &upload->url, error);
}

/* A registry that has dropped what it got is sent all of it again. "0-0" is how they say nothing.
 */
static void find_start(struct registry *registry, struct upload *upload)
{
    auto_response struct response response = {};
    struct error error;
    const int r =
        registry_ask(registry, "GET", upload->url, "*/*", NULL, REPLY_BYTES, &response, &error);
    auto_free char *range = response_header(&response, "Range");
    u64 last = 0;

    if (r < 0 || parse_number(after_prefix(range ?: "", "0-") ?: "", upload->size - 1, &last) < 0 ||
        !last || registry_upload_place(registry, &response, &upload->url, &error) < 0)
        upload->url = NULL;
    upload->start = upload->url ? last + 1 : 0;
}

int upload_blob(struct registry *registry, int fd, const struct model_file *file,
                const struct meter *meter, struct error *error)
{
    struct upload upload = {fd, meter, file->size, 0, NULL};
    u64 furthest = 0;

    if (file->size <= MAX_UNBROKEN_BYTES)
        return registry_put_blob(
            registry, NULL,
            (struct request_to){
                .size = file->size, .give = give_bytes, .data = &upload, .is_long = true},
            file->digest, error);
    for (unsigned failures = 0; upload.start < upload.size;) {
        int r = upload.url ? 0 : registry_begin_upload(registry, &upload.url, error);

        if (r < 0)
            return r;
        if ((r = send_rest(registry, &upload, error)) == 0)
            break;
        if (r != -EAGAIN)
            return r;
        (void)usleep((failures + 1) * 250000);
        find_start(registry, &upload);
        failures = upload.start > furthest ? 0 : failures + 1;
        furthest = upload.start > furthest ? upload.start : furthest;
        if (failures == ATTEMPTS)
            return r;
    }
    return registry_put_blob(registry, upload.url, (struct request_to){.body = ""}, file->digest,
                             error);
}
