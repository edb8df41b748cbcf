// SPDX-License-Identifier: Apache-2.0
#include "policy/compile/nfa.h"

void nfa_done(struct nfa *nfa)
{
    arena_done(&nfa->arena);
    interner_done(&nfa->sets);
}

static u32 add_node(struct nfa *nfa, u32 atom, enum course before)
{
    const bool repeats = skippable(atom);
    const bool moves_on[] = {[COURSE_FIXED] = repeats,
                             [COURSE_FLOATS] = !repeats,
                             [COURSE_FOUND] = atom >= ATOM_NAME_BYTE && atom != ATOM_NAME_END,
                             [COURSE_REMEMBERS] = false};

    vec_push(&nfa->arena, &nfa->nodes,
             (struct nfa_node){.atom = atom, .course = before + moves_on[before]});
    return nfa->nodes.count - 1;
}

static void adopt(struct nfa_node *nodes, u32 parent, u32 child)
{
    u32 *link = &nodes[parent].first_child;

    while (*link && skippable(nodes[*link].atom))
        link = &nodes[*link].next_sibling;
    nodes[child].next_sibling = EXCHANGE(*link, child);
    nodes[parent].children++;
}

/* Few nodes have many children, and at most 256 of those are bytes, so a list does for a map. */
u32 nfa_follow(struct nfa *nfa, u32 node, u32 atom)
{
    if (!nfa->nodes.count) {
        nfa->arena.reallocates = true;
        add_node(nfa, 0, COURSE_FIXED);
    }
    for (u32 child = nfa->nodes.items[node].first_child; child;
         child = nfa->nodes.items[child].next_sibling)
        if (nfa->nodes.items[child].atom == atom)
            return child;

    const u32 child = add_node(nfa, atom, nfa->nodes.items[node].course);
    adopt(nfa->nodes.items, node, child);
    if (atom == ATOM_DIRECTORIES) {
        const u32 within =
            add_node(nfa, ATOM_NAME_BYTE | ATOM_REPEAT, nfa->nodes.items[node].course);

        nfa->nodes.items[child].partner = within;
        nfa->nodes.items[within].partner = child;
    }
    return child;
}

u32 nfa_follow_set(struct nfa *nfa, u32 node, const struct byte_set *set, u32 flags)
{
    return nfa_follow(nfa, node, (ATOM_SETS + intern(&nfa->sets, set, sizeof(*set))) | flags);
}

u32 nfa_follow_bytes(struct nfa *nfa, u32 node, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        node = nfa_follow(nfa, node, ((const u8 *)bytes)[i]);
    return node;
}

u32 nfa_follow_range(struct nfa *nfa, u32 node, u8 first, u8 last)
{
    struct byte_set set = {};

    if (first == last)
        return nfa_follow(nfa, node, first);
    for (u32 byte = first; byte <= last; byte++)
        byte_set_add(&set, byte);
    return nfa_follow_set(nfa, node, &set, 0);
}

void nfa_accept(struct nfa *nfa, u32 node, u32 bit)
{
    nfa_accept_on(nfa, node, bit, (struct terms){});
}

void nfa_accept_on(struct nfa *nfa, u32 node, u32 bit, struct terms terms)
{
    u32 *head = &nfa->nodes.items[node].accepts;

    terms.value |= bit / 64;
    for (u32 at = *head; at; at = nfa->accepts.items[at - 1].next) {
        if (memcmp(&nfa->accepts.items[at - 1].terms, &terms, sizeof(terms)) == 0) {
            nfa->accepts.items[at - 1].mask |= 1ULL << bit % 64;
            return;
        }
    }
    vec_push(&nfa->arena, &nfa->accepts, (struct accept){1ULL << bit % 64, terms, *head});
    *head = nfa->accepts.count;
}

struct byte_set nfa_atom_set(const struct nfa *nfa, u32 atom)
{
    const u64 ends = 1ULL << '/' | 1;
    struct byte_set set = {{~0ULL, ~0ULL, ~0ULL, ~0ULL}};
    size_t size;

    atom &= ~ATOM_REPEAT;
    if (atom >= ATOM_SETS)
        memcpy(&set, interned(&nfa->sets, atom - ATOM_SETS, &size), sizeof(set));
    else if (atom == ATOM_NAME_END)
        set = (struct byte_set){{ends}};
    else if (atom != ATOM_ANY_BYTE)
        set.words[0] = atom == ATOM_NAME_BYTE ? ~ends : ~1ULL;
    return set;
}
