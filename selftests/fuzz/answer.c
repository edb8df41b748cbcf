// SPDX-License-Identifier: Apache-2.0
/* Each address that an answer teaches is, to libresolv, an address record on the question's chain
 * of aliases. */
#include "names.h"

#include <arpa/nameser.h>
#include <resolv.h>
#include <strings.h>

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const struct message query = query_for("api.example.com", DNS_TYPE_A);
    struct message chain = answer_with(query, "edge.example.net");

    add_record(&chain, "edge.example.net", "192.0.2.1");
    add_record(&chain, "other.example.net", "2001:db8::1");
    seed(chain);
    seed(with_option(answer_with(query, "2001:db8::1"), DNS_OPTION_COOKIE, NULL, 24));
    return 0;
}

/* A dot within a label is one to us; the resolver is trusted not to mean anything by that. */
static bool is_same_owner(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0 || strstr(a, "\\.") || strstr(b, "\\.");
}

static void check_answer(const struct dns_answer *answer)
{
    char wanted[NS_MAXDNAME];
    u32 matched = 0;
    ns_msg parsed;
    ns_rr record;

    REQUIRE(ns_initparse(answer->bytes, (int)answer->size, &parsed) == 0 &&
            ns_parserr(&parsed, ns_s_qd, 0, &record) == 0);
    memcpy(wanted, record.name, sizeof(wanted));
    for (int i = 0; i < ns_msg_count(parsed, ns_s_an) && matched < answer->found_count; i++) {
        REQUIRE(ns_parserr(&parsed, ns_s_an, i, &record) == 0);
        if (!is_same_owner(record.name, wanted) || record.rr_class != ns_c_in)
            continue;
        if (record.type == ns_t_cname) {
            REQUIRE(dn_expand(answer->bytes, ns_msg_end(parsed), record.rdata, wanted,
                              sizeof(wanted)) > 0);
            if (!wanted[0])
                memcpy(wanted, ".", 2); /* as ns_parserr() spells the root */
        }
        if (record.type == ns_t_a || record.type == ns_t_aaaa)
            matched += answer->found[matched] ==
                       ((record.rdata - answer->bytes) | (record.rdlength == 16 ? FOUND_IPV6 : 0));
    }
    REQUIRE(matched == answer->found_count);
}

static u32 parse(struct dns_answer *answer, const u8 *data, size_t size, bool skims)
{
    answer->size = size;
    memcpy(answer->bytes, data, size < sizeof(answer->bytes) ? size : sizeof(answer->bytes));

    u32 parsed = answer_begin(answer);
    for (u32 steps = 0; parsed == PARSED_MORE && steps < MAX_ANSWER_STEPS; steps++) {
        if (skims)
            answer_skim(answer);
        parsed = answer_step(answer);
    }
    return parsed;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    /* Never cleared, as in the kernel, so what an earlier answer left must not matter. */
    static struct dns_answer answer, unskimmed;
    const u32 parsed = parse(&answer, data, size, true);

    REQUIRE(parse(&unskimmed, data, size, false) == parsed);
    REQUIRE(memcmp(&answer, &unskimmed, offsetof(struct dns_answer, bytes)) == 0);
    if (parsed == PARSED_END)
        check_answer(&answer);
    return 0;
}
