// SPDX-License-Identifier: Apache-2.0
/* A query that passes is, to libresolv, a question about the same name and nothing more. */
#include "names.h"

#include <arpa/nameser.h>

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const struct message plain = query_for("Api.example.com", DNS_TYPE_A);

    seed(joined(framed(plain), framed(with_option(plain, 0, NULL, 0))));
    seed(framed(with_option(plain, DNS_OPTION_COOKIE, NULL, 24)));
    return 0;
}

static void check_query(const struct stream *stream, const u8 *message, size_t size)
{
    const size_t cookie = stream->query.cookie_size, options = 11 + (cookie ? 4 + cookie : 0);
    ns_msg parsed;
    ns_rr question;

    REQUIRE(ns_initparse(message, (int)size, &parsed) == 0 &&
            ns_parserr(&parsed, ns_s_qd, 0, &question) == 0);
    REQUIRE(is_name(&stream->name, question.name, strlen(question.name)));
    REQUIRE(ns_msg_id(parsed) == stream->query.id && question.type == stream->query.type);
    REQUIRE(size ==
            DNS_HEADER_BYTES + stream->name.size + 6 + (stream->query.has_options ? options : 0));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct stream stream = {.kind = STREAM_QUERIES}, unskimmed = stream;

    for (size_t at = 0, start = 2; at < size;) {
        for (u32 taken = query_skim(&stream, data + at, size - at - 1); taken; taken--)
            REQUIRE(query_step(&unskimmed, data[at++]) == PARSED_MORE);

        const u32 parsed = query_step(&stream, data[at]);
        REQUIRE(query_step(&unskimmed, data[at++]) == parsed);
        if (parsed == PARSED_MALFORMED)
            break;
        if (parsed == PARSED_NAME) {
            REQUIRE(at - start == (size_t)(data[start - 2] << 8 | data[start - 1]));
            check_query(&stream, data + start, at - start);
            start = at + 2;
        }
    }
    return 0;
}
