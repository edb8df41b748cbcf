// SPDX-License-Identifier: Apache-2.0
/* Destinations are matched by automata too: as a protocol, a family, an address and a port; or
 * as a name, the reach of its address, a protocol and a port. */
#include "policy/compile/compiler.h"
#include "policy/lang/destination.h"
#include "policy/lang/words.h"

#include <agbpf/verdict.h>

static void add_ports(struct nfa *nfa, u32 node, u32 first, u32 last, u32 bit)
{
    /* Runs of whole high bytes, with a part of one before and after them. */
    while (first <= last) {
        const bool whole = first % 256 == 0 && last - first >= 255;
        const u32 end = whole                  ? (last + 1) / 256 * 256 - 1
                        : (first | 255) < last ? first | 255
                                               : last;
        const u32 high = nfa_follow_range(nfa, node, first / 256, end / 256);

        nfa_accept(nfa, whole ? high : nfa_follow_range(nfa, high, first % 256, end % 256), bit);
        first = end + 1;
    }
}

static void add_block(struct nfa *nfa, u8 protocol, const struct destination *to, u32 bit)
{
    const u32 size = to->family == 4 ? 4 : 16;
    u32 node = nfa_follow(nfa, nfa_follow(nfa, 0, protocol), to->family);

    for (u32 i = 0; i < size && (i * 8 < to->prefix || has_port(to)); i++) {
        const u32 known = i * 8 < to->prefix ? to->prefix - i * 8 : 0;

        node = nfa_follow_range(nfa, node, to->address[i],
                                to->address[i] | (known < 8 ? 0xff >> known : 0));
    }
    if (has_port(to))
        add_ports(nfa, node, to->first_port, to->last_port, bit);
    else
        nfa_accept(nfa, node, bit);
}

static void add_address(struct nfa *nfa, struct destination to, u8 family, u8 prefix,
                        const u8 address[static 16], u32 bit)
{
    to.family = family;
    to.prefix = prefix;
    memcpy(to.address, address, sizeof(to.address));
    if (to.protocols & PROTOCOL_TCP)
        add_block(nfa, KEY_TCP, &to, bit);
    if (to.protocols & PROTOCOL_UDP)
        add_block(nfa, KEY_UDP, &to, bit);
}

static const u8 zero_address[16];

static bool is_wildcard(const struct destination *to)
{
    return to->form == HOST_BLOCK && to->prefix == (to->family == 4 ? 32 : 128) &&
           memcmp(to->address, zero_address, sizeof(zero_address)) == 0;
}

static void add_host(struct nfa *nfa, const struct destination *to, u32 bit)
{
    if (to->form == HOST_ANY) {
        add_address(nfa, *to, 4, 0, zero_address, bit);
        add_address(nfa, *to, 6, 0, zero_address, bit);
    } else if (to->form == HOST_LOCALHOST) {
        add_address(nfa, *to, 4, 8, (const u8[16]){127}, bit);
        add_address(nfa, *to, 6, 128, (const u8[16]){[15] = 1}, bit);
    } else if (is_wildcard(to)) {
        add_address(nfa, *to, 4, 32, zero_address, bit); /* the kernel judges [::] as 0.0.0.0 */
    } else {
        add_address(nfa, *to, to->family, to->prefix, to->address, bit);
    }
}

static void add_services(struct nfa *nfa, u32 node, const struct destination *to, u32 bit)
{
    for (u32 protocol = PROTOCOL_TCP; protocol <= PROTOCOL_UDP; protocol++) {
        if (!(to->protocols & protocol))
            continue;

        const u32 next = nfa_follow(nfa, node, protocol == PROTOCOL_TCP ? KEY_TCP : KEY_UDP);
        if (has_port(to))
            add_ports(nfa, next, to->first_port, to->last_port, bit);
        else
            nfa_accept(nfa, next, bit);
    }
}

static void add_name(struct nfa *nfa, const struct destination *to, bool grants, u32 bit)
{
    const bool wildcard = to->form == HOST_WILDCARD;
    u32 node = nfa_follow_bytes(nfa, nfa_follow(nfa, 0, KEY_HOST),
                                host_stem(&to->host, to->host.size), to->host.size);
    struct byte_set reaches = {};

    if (wildcard)
        node = nfa_follow(nfa, nfa_follow(nfa, node, '.'), ATOM_TEXT_BYTE | ATOM_REPEAT);
    node = nfa_follow(nfa, node, '\0');
    nfa_accept(nfa, node,
               set_bit(SET_NAMED, lowest_bit(wildcard ? NAMED_BY_WILDCARD : NAMED_EXACTLY)));

    const u32 nearest = wildcard ? REACH_PUBLIC : REACH_PRIVATE;
    for (u32 reach = REACH_PUBLIC; reach <= (grants ? nearest : REACH_LOCAL); reach++)
        byte_set_add(&reaches, reach);
    byte_set_add(&reaches, REACH_LOOKUP);
    add_services(nfa, nfa_follow_set(nfa, node, &reaches, 0), to, bit);
}

static void add_every_lookup(struct nfa *nfa, const struct destination *to, u32 bit)
{
    const u32 name = nfa_follow(nfa, nfa_follow(nfa, 0, KEY_HOST), ATOM_TEXT_BYTE | ATOM_REPEAT);

    add_services(nfa, nfa_follow(nfa, nfa_follow(nfa, name, '\0'), REACH_LOOKUP), to, bit);
}

static void compile_unix(struct compiler *compiler, const struct pattern *pattern,
                         const struct destination *to, u32 bit)
{
    struct nfa *nfa = &compiler->nfas[SUBJECT_NET][ANCHORED];

    if (to->form == HOST_UNIX) {
        compile_path(compiler, SUBJECT_NET, &(struct pattern){to->name, pattern->at}, one_bit(bit),
                     NULL);
        return;
    }

    const strings names = expand_braces(compiler->context, to->name, pattern->at);
    vec_foreach(name, &names)
        add_word(nfa, nfa_follow(nfa, 0, KEY_ABSTRACT), *name, bit);
}

static const char *destination_problem(const char *text, u32 set, struct destination *ret)
{
    const char *problem = parse_destination(text, ret);

    if (!problem && set == SET_LISTEN && ret->name)
        return "cannot be honoured: making a unix socket is a write to its path";
    if (!problem && set == SET_LISTEN && is_named(ret))
        return "cannot be honoured: a listener has an address, and no name";
    if (!problem && set == SET_CONNECT && is_wildcard(ret))
        return "can match nothing: the zero address leads to loopback, so write \"localhost\"";
    return problem;
}

void compile_destination(struct compiler *compiler, const struct rule *rule, u32 number,
                         const struct pattern *pattern, u32 set)
{
    struct nfa *nfa = &compiler->nfas[SUBJECT_NET][ANCHORED];
    const bool allows = rule->action == VERDICT_ALLOW;
    struct destination to;
    const char *problem = destination_problem(pattern->text, set, &to);

    note_origin(compiler, pattern);
    if (problem) {
        report(compiler->context, pattern->at, "\"%s\" %s", pattern->text, problem);
        return;
    }
    if (allows && set == SET_CONNECT && to.form == HOST_ANY)
        set = SET_CONNECT_REMOTE;

    const u32 bit = set_bit(set, number);
    if (to.name) {
        compile_unix(compiler, pattern, &to, bit);
        return;
    }
    if (!count_patterns(compiler->context, 1, pattern->at))
        return;
    if (to.form == HOST_ANY && !to.protocols && !has_port(&to)) {
        nfa_accept(nfa, nfa_follow(nfa, 0, '/'), bit);
        nfa_accept(nfa, nfa_follow(nfa, 0, KEY_ABSTRACT), bit);
    }
    if (!to.protocols)
        to.protocols = allows ? PROTOCOL_TCP : PROTOCOL_TCP | PROTOCOL_UDP;
    if (allows && (to.protocols & PROTOCOL_UDP) && to.form != HOST_LOCALHOST)
        compiler->header.flags |= TABLE_ALLOWS_UDP;
    if (is_named(&to)) {
        const bool grants = pattern_grants(rule, set == SET_EXCEPT);

        compiler->header.flags |= grants ? 0 : TABLE_REFUSES_NAMES;
        add_name(nfa, &to, grants, bit);
        return;
    }
    if (to.form == HOST_ANY && set != SET_LISTEN)
        add_every_lookup(nfa, &to, bit);
    add_host(nfa, &to, bit);
    /* A wildcard listener takes traffic for every address, so refusing one refuses it. */
    if (set == SET_LISTEN && !allows)
        add_address(nfa, to, 4, 32, zero_address, bit);
}

static void cover(struct compiler *compiler, struct destination to, u16 port, u32 protocols)
{
    struct nfa *nfa = &compiler->nfas[SUBJECT_NET][ANCHORED];
    const u32 bit = set_bit(SET_NAMED, lowest_bit(NAMED_FOR_GATEWAY));

    to.protocols = protocols;
    to.first_port = port;
    to.last_port = port ?: 65535;
    if (is_named(&to))
        add_name(nfa, &to, false, bit);
    else
        add_host(nfa, &to, bit);
}

void compile_coverage(struct compiler *compiler, const struct covered_site *covered)
{
    const struct site *site = &covered->site;
    const struct destination loopback = {.form = HOST_LOCALHOST};
    struct destination to;

    if (parse_destination(site->host, &to))
        return;
    cover(compiler, is_loopback_host(site->host) ? loopback : to, site->port,
          PROTOCOL_TCP | PROTOCOL_UDP);
    if (!is_named(&to))
        return;
    /* QUIC may be offered on any port, and a server name given on any connection. */
    cover(compiler, to, 0, PROTOCOL_UDP);
    compiler->header.flags |= TABLE_REFUSES_NAMES;
    /* The kernel knows no names for loopback, but a hosts file or a tunnel can put one there. */
    if (covered->is_chosen)
        cover(compiler, loopback, site->port, PROTOCOL_TCP);
}
