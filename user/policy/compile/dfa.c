// SPDX-License-Identifier: Apache-2.0
#include "policy/compile/dfa.h"

#define LONE 0x80000000U
#define STATES_AHEAD 8

struct node_notes {
    u32 visit; /* the last move that entered it */
    u32 state; /* that has it and no other */
};

struct set_edge {
    struct byte_set set;
    u32 target;
    bool broad; /* it has most bytes, so it is part of the default move */
};

struct byte_edge {
    u32 target;
    u32 next; /* index + 1 of another edge on the same byte */
};

struct builder {
    struct arena arena;
    struct nfa *nfa;
    /* Most states have one node, and need no hash table, which would not fit in the CPU's cache. */
    VEC(u32) states; /* each is LONE and its node, or the index of its set of nodes */
    struct interner sets;
    VEC(u32) state_of_set;
    struct interner *lists;
    struct dfa_budget *budget;
    /* The edges that leave the state being expanded. */
    VEC(struct set_edge) set_edges;
    VEC(struct byte_edge) byte_edges;
    u32 first_edge[256];
    struct byte_set special; /* bytes that may differ from the default */
    /* The move being made. */
    VEC(u32) targets;
    struct node_notes *notes;
    u32 visit;
    VEC(struct accept) accepts;
};

static void builder_done(struct builder *builder)
{
    arena_done(&builder->arena);
    interner_done(&builder->sets);
}

/* Adds a node and what it leads to with no input. One that leads nowhere is left out, so that
 * having matched is not part of a state. */
static void enter(struct builder *builder, u32 index)
{
    const struct nfa *nfa = builder->nfa;
    const struct nfa_node *node = &nfa->nodes.items[index];

    if (builder->notes[index].visit == builder->visit)
        return;
    builder->notes[index].visit = builder->visit;
    for (u32 at = node->accepts; at; at = nfa->accepts.items[at - 1].next)
        vec_push(&builder->arena, &builder->accepts, nfa->accepts.items[at - 1]);
    if (node->first_child || node->partner)
        vec_push(&builder->arena, &builder->targets, index);
    builder->budget->effort -= node->children;
    for (u32 child = node->first_child; child && skippable(nfa->nodes.items[child].atom);
         child = nfa->nodes.items[child].next_sibling)
        enter(builder, child);
}

static int compare_nodes(const void *a, const void *b)
{
    return *(const u32 *)a < *(const u32 *)b ? -1 : 1;
}

static void sort_nodes(u32 *nodes, size_t count)
{
    if (count > 16) {
        qsort(nodes, count, sizeof(*nodes), compare_nodes);
        return;
    }
    for (size_t i = 1; i < count; i++)
        for (size_t j = i; j > 0 && nodes[j] < nodes[j - 1]; j--)
            nodes[j] = EXCHANGE(nodes[j - 1], nodes[j]);
}

static u64 place_in_list(const struct accept *accept)
{
    return (u64)(accept->terms.rank - 1) << 32 | accept->terms.value;
}

static int compare_accepts(const void *a, const void *b)
{
    const u64 x = place_in_list(a), y = place_in_list(b);

    return (x > y) - (x < y);
}

static u32 finish_list(struct builder *builder)
{
    u64 cells[2 * MOVE_LIST_MAX];
    size_t count = 0;

    if (builder->accepts.count > 1)
        qsort(builder->accepts.items, builder->accepts.count, sizeof(struct accept),
              compare_accepts);
    builder->budget->effort -= 4 * (s64)builder->accepts.count;
    vec_foreach(accept, &builder->accepts) {
        if (count && cells[count - 1] == accept->terms.value) {
            cells[count - 2] |= accept->mask;
        } else if (count == COUNT_OF(cells)) {
            builder->budget->has_long_list = true;
        } else {
            cells[count++] = accept->mask;
            cells[count++] = accept->terms.value;
        }
    }
    builder->accepts.count = 0;
    if (!count)
        return 0;
    cells[count - 1] |= LIST_END;

    const u32 known = builder->lists->count,
              index = intern(builder->lists, cells, count * sizeof(u64));
    builder->budget->cells -= index == known ? (s64)count : 0;
    return index + 1;
}

static u32 add_state(struct builder *builder, u32 nodes)
{
    vec_push(&builder->arena, &builder->states, nodes);
    return builder->states.count - 1;
}

static u32 state_for(struct builder *builder, u32 *nodes, size_t count)
{
    if (count == 1) {
        u32 *state = &builder->notes[*nodes].state;

        return *state = *state ?: add_state(builder, LONE | *nodes);
    }
    sort_nodes(nodes, count);

    const u32 set = intern(&builder->sets, nodes, count * sizeof(u32));
    if (set == builder->state_of_set.count)
        vec_push(&builder->arena, &builder->state_of_set, add_state(builder, set));
    return builder->state_of_set.items[set];
}

static struct dfa_move finish_move(struct builder *builder, u32 byte)
{
    const size_t count = EXCHANGE(builder->targets.count, 0);

    builder->visit++;
    builder->budget->effort -= 4 * (s64)count + 8;
    return (struct dfa_move){
        .state = count ? state_for(builder, builder->targets.items, count) : 0,
        .list = finish_list(builder),
        .byte = byte,
    };
}

static void add_edge(struct builder *builder, u32 atom, u32 target)
{
    if (atom < 256) {
        vec_push(&builder->arena, &builder->byte_edges,
                 (struct byte_edge){target, builder->first_edge[atom]});
        builder->first_edge[atom] = builder->byte_edges.count;
        byte_set_add(&builder->special, atom);
        return;
    }

    struct set_edge edge = {.set = nfa_atom_set(builder->nfa, atom), .target = target};

    /* The default move stands for bytes that no pattern names, and those are the high ones. */
    edge.broad = edge.set.words[3] == ~0ULL;
    for (int i = 0; i < 4; i++)
        builder->special.words[i] |= edge.broad ? ~edge.set.words[i] : edge.set.words[i];
    vec_push(&builder->arena, &builder->set_edges, edge);
}

static void gather_edges(struct builder *builder, u32 index)
{
    const struct nfa_node *nodes = builder->nfa->nodes.items, *node = &nodes[index];

    if (node->atom & ATOM_REPEAT)
        add_edge(builder, node->atom, index);
    if (node->partner)
        add_edge(builder, node->atom == ATOM_DIRECTORIES ? ATOM_NAME_BYTE : '/', node->partner);
    for (u32 child = node->first_child; child; child = nodes[child].next_sibling)
        if (!skippable(nodes[child].atom))
            add_edge(builder, nodes[child].atom, child);
}

static struct dfa_move move_on(struct builder *builder, u32 byte)
{
    builder->budget->effort -= (s64)builder->set_edges.count;
    vec_foreach(edge, &builder->set_edges)
        if (byte == ROW_DEFAULT ? edge->broad : byte_set_has(&edge->set, byte))
            enter(builder, edge->target);
    for (u32 at = byte == ROW_DEFAULT ? 0 : EXCHANGE(builder->first_edge[byte], 0); at;
         at = builder->byte_edges.items[at - 1].next)
        enter(builder, builder->byte_edges.items[at - 1].target);
    return finish_move(builder, byte);
}

static void expand_state(struct builder *builder, struct dfa *dfa, u32 state)
{
    const u32 key = builder->states.items[state], lone = key & ~LONE;
    size_t size = sizeof(lone);
    const u32 *nodes = key & LONE ? &lone : interned(&builder->sets, key, &size);

    builder->set_edges.count = builder->byte_edges.count = 0;
    builder->special = (struct byte_set){};
    for (size_t i = 0; i < size / sizeof(u32); i++) {
        gather_edges(builder, nodes[i]);
        builder->nfa->nodes.items[nodes[i]].states++;
    }

    const struct dfa_move fallback = move_on(builder, ROW_DEFAULT);
    const size_t first = dfa->moves.count;

    vec_push(&dfa->arena, &dfa->moves, fallback);
    for (u32 i = 0; i < 4; i++) {
        for (u64 bytes = builder->special.words[i]; bytes; bytes &= bytes - 1) {
            const struct dfa_move move = move_on(builder, i * 64 + __builtin_ctzll(bytes));

            if (move.state != fallback.state || move.list != fallback.list)
                vec_push(&dfa->arena, &dfa->moves, move);
        }
    }
    vec_push(&dfa->arena, &dfa->rows, (u32)dfa->moves.count);
    builder->budget->cells -= (s64)(dfa->moves.count - first);
}

/* Node 0 for a state that has several, or does not exist yet. */
static u32 lone_node(const struct builder *builder, u32 state)
{
    const u32 key = state < builder->states.count ? builder->states.items[state] : 0;

    return key & LONE ? key & ~LONE : 0;
}

/* States come breadth first and nodes pattern by pattern, so each state's are far from the last's.
 * It takes two steps, since only a node that has arrived can say where its accepts are. */
static inline __attribute__((always_inline)) void fetch_early(const struct builder *builder,
                                                              u32 state)
{
    const struct nfa_node *nodes = builder->nfa->nodes.items;
    const u32 far = lone_node(builder, state + 2 * STATES_AHEAD),
              near = lone_node(builder, state + STATES_AHEAD);

    __builtin_prefetch(&nodes[far]);
    __builtin_prefetch(&nodes[far] + 2);
    __builtin_prefetch(&builder->notes[far] + 1);
    for (u32 child = nodes[near].first_child; child; child = nodes[child].next_sibling) {
        __builtin_prefetch(&nodes[nodes[child].first_child]);
        if (nodes[child].accepts)
            __builtin_prefetch(&builder->nfa->accepts.items[nodes[child].accepts - 1]);
    }
}

bool dfa_build(struct dfa *dfa, struct nfa *nfa, struct interner *lists, struct dfa_budget *budget)
{
    CLEANUP(builder_done)
    struct builder builder = {.nfa = nfa, .lists = lists, .budget = budget, .visit = 1};

    if (!nfa->nodes.count)
        return true;
    builder.arena.reallocates = dfa->arena.reallocates = true;
    builder.notes = arena_new(&builder.arena, struct node_notes, nfa->nodes.count);
    add_state(&builder, 0);
    enter(&builder, 0);
    finish_move(&builder, 0);
    vec_push(&dfa->arena, &dfa->rows, 0U);
    vec_push(&dfa->arena, &dfa->rows, 0U);
    for (u32 state = 1; state < builder.states.count; state++) {
        fetch_early(&builder, state);
        expand_state(&builder, dfa, state);
        if (budget->cells < 0 || budget->effort < 0 || budget->has_long_list)
            return false;
    }
    return true;
}
