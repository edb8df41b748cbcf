// SPDX-License-Identifier: Apache-2.0
#include "policy/compile/glob.h"

#include "policy/lang/words.h"

static u32 follow_all_but(struct nfa *nfa, u32 node, const char *bytes, u32 flags)
{
    struct byte_set set = {};

    for (int byte = 1; byte < 256; byte++)
        if (!strchr(bytes, byte))
            byte_set_add(&set, byte);
    return nfa_follow_set(nfa, node, &set, flags);
}

/* A dot counts only together with a byte after it that leaves no name "." or "..". */
static void lead_by_dot(struct nfa *nfa, u32 from, u32 to)
{
    const u32 after = follow_all_but(nfa, nfa_follow(nfa, from, '.'), ":./", 0);

    nfa->nodes.items[after].first_child = to;
    nfa->nodes.items[after].children = 1;
}

/* The loop has a parent of its own, so that leading back to it leads to no sibling of it. */
static u32 follow_star(struct nfa *nfa, u32 node)
{
    const u32 parent = node ? nfa_follow_set(nfa, node, &(struct byte_set){}, ATOM_REPEAT)
                            : follow_all_but(nfa, node, ":.-+", 0);
    const u32 loop = follow_all_but(nfa, parent, ":.", ATOM_REPEAT);

    if (!node)
        lead_by_dot(nfa, node, loop);
    lead_by_dot(nfa, loop, loop);
    return loop;
}

void add_exempt_word(struct nfa *nfa, const char *text, u32 bit)
{
    u32 node = 0;

    while (*text) {
        const size_t stars = strspn(text, "*");

        node = stars == 1
                   ? follow_star(nfa, node)
                   : nfa_follow(nfa, node, stars ? ATOM_TEXT_BYTE | ATOM_REPEAT : take_byte(&text));
        text += stars;
    }
    nfa_accept(nfa, nfa_follow(nfa, node, '\0'), bit);
}
