// SPDX-License-Identifier: Apache-2.0
#include "policy/compile/evaluate.h"

#include "base/sha256.h"

#include <agbpf/command.h>

#include <arpa/inet.h>

struct scan {
    const struct tables *tables;
    struct matches *matches;
    u32 states[AUTOMATA];
};

static const u64 *list_at(const struct tables *tables, u64 cell)
{
    return &tables->pages[cell / PAGE_CELLS].cells[cell % PAGE_CELLS];
}

static struct scan start(const struct tables *tables, enum subject subject, struct matches *matches)
{
    const u32 *states = tables_header(tables)->start[subject];

    return (struct scan){tables, matches, {states[ANCHORED], states[FLOATING]}};
}

/* Returns whether a pattern matched. */
static inline bool step(struct scan *scan, u32 *state, u8 byte)
{
    if (*state == STATE_DEAD || ((*state & STATE_IDLE) && byte != '/' && byte != '\0'))
        return false;

    const u64 cell = automaton_step(&scan->tables->pages[state_page(*state)], *state, byte);
    *state = cell_state(cell);
    for (const u64 *list = list_at(scan->tables, cell_list(cell)); cell_list(cell); list += 2) {
        take_pair(scan->matches->words, list[0], list[1]);
        if (list[1] & LIST_END)
            break;
    }
    return cell_list(cell);
}

static void feed(struct scan *scan, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        for (int automaton = 0; automaton < AUTOMATA; automaton++)
            step(scan, &scan->states[automaton], ((const u8 *)bytes)[i]);
}

static void feed_text(struct scan *scan, const char *text)
{
    feed(scan, text, strlen(text) + 1);
}

static void match_value(const struct tables *tables, enum subject subject, struct matches *matches,
                        u8 key, const void *bytes, size_t size)
{
    struct scan scan = start(tables, subject, matches);

    feed(&scan, &key, 1);
    feed(&scan, bytes, size);
}

static struct history history_of(const struct table_header *header, const struct caller *caller,
                                 u32 kind, u32 i)
{
    struct history history = {.spent = caller->spent ? ~0ULL : 0};

    vec_foreach(name, &caller->marks)
        for (const struct mark *mark = header->marks; mark < header->marks + header->mark_count;
             mark++)
            if (mark->id == name_id(*name))
                add_mark(&history, mark, kind, i);
    return history;
}

static u32 rule_on(const struct tables *tables, const struct caller *caller,
                   const struct matches *matches, u32 question)
{
    const struct table_header *header = tables_header(tables);
    struct matches who = {};
    struct scan scan = start(tables, SUBJECT_CALLER, &who);
    u32 ruling = NO_RULING;

    if (caller->program)
        feed_text(&scan, caller->program);
    if (caller->digest)
        match_value(tables, SUBJECT_CALLER, &who, KEY_DIGEST, caller->digest, SHA256_BYTES);
    match_value(tables, SUBJECT_CALLER, &who, KEY_USER, &caller->uid, sizeof(caller->uid));
    if (caller->opens_closed_file)
        match_value(tables, SUBJECT_CALLER, &who, KEY_NOT_PUBLIC, NULL, 0);
    if (caller->uses_foreign_file)
        match_value(tables, SUBJECT_CALLER, &who, KEY_FOREIGN, NULL, 0);
    if (caller->uses_own_file)
        match_value(tables, SUBJECT_CALLER, &who, KEY_OWN, NULL, 0);
    if (caller->version.inode)
        match_value(tables, SUBJECT_CALLER, &who, KEY_VERSION, &caller->version,
                    sizeof(caller->version));

    /* With no program named, it is none of those in the policy. */
    const bool digest_known = caller->digest || !caller->program;
    for (u32 i = 0, kind = question_kind(question); i < header->rule_words; i++) {
        const struct history history = history_of(header, caller, kind, i);
        const u64 applying =
            applying_rules(&header->rules[kind], &who, &history, kind, digest_known, i);

        ruling =
            add_ruling(ruling, ruling_in_word(header, covering_rules(header, matches, question, i),
                                              applying, kind, i));
    }
    return ruling_or_default(header, question, ruling);
}

static void match_file(const struct tables *tables, const char *path, bool directory,
                       struct matches *matches)
{
    struct scan scan = start(tables, SUBJECT_FILE, matches);

    feed(&scan, path, strlen(path));
    feed_text(&scan, directory && path[1] ? "/" : "");
}

u32 evaluate_file(const struct tables *tables, const struct caller *caller, const char *path,
                  bool directory, u32 question)
{
    struct matches matches = {};

    if (strlen(path) > MAX_PATH_BYTES)
        return FLOOR_RULING(FLOOR_LONG_PATH);
    match_file(tables, path, directory, &matches);
    return rule_on(tables, caller, &matches, question);
}

file_rules covering_file_rules(struct arena *arena, const struct compiled *compiled,
                               const char *path, bool directory, enum op op)
{
    const struct table_header *header = tables_header(&compiled->tables);
    struct matches matches = {};
    file_rules rules = {};

    match_file(&compiled->tables, path, directory, &matches);
    for (u32 i = 0; i < header->rule_words; i++)
        for (u64 word = covering_rules(header, &matches, op, i); word; word &= word - 1)
            if (i || lowest_bit(word) >= FLOOR_RULES)
                vec_push(arena, &rules, compiled->rules[KIND_FILE][i * 64 + lowest_bit(word)]);
    return rules;
}

bool covers_next_file(struct file_sieve *sieve, const char *path)
{
    const struct tables *tables = &sieve->compiled->tables;
    const struct table_header *header = tables_header(tables);
    const size_t size = basename(path) - path;
    struct scan scan = start(tables, SUBJECT_FILE, &sieve->matches);

    if (!sieve->folder || size != sieve->size || memcmp(path, sieve->folder, size) != 0) {
        *sieve = (struct file_sieve){sieve->compiled, sieve->op, path, .size = size};
        feed(&scan, path, size);
        memcpy(sieve->states, scan.states, sizeof(scan.states));
    }

    struct matches matches = sieve->matches;
    scan.matches = &matches;
    memcpy(scan.states, sieve->states, sizeof(scan.states));
    feed_text(&scan, path + size);
    for (u32 i = 0; i < header->rule_words; i++)
        if (covering_rules(header, &matches, sieve->op, i) >> (i ? 0 : FLOOR_RULES))
            return true;
    return false;
}

static void match_program(const struct tables *tables, const struct command_line *command,
                          struct matches *matches)
{
    const char *file = basename(command->path), *name = basename(command->argv.items[0]);
    struct scan scan = start(tables, SUBJECT_PROGRAM, matches);

    name += strspn(name, "-");
    feed_text(&scan, command->path);
    feed_text(&scan, name);
    match_value(tables, SUBJECT_PROGRAM, matches, KEY_NAME, file, strlen(file) + 1);
    match_value(tables, SUBJECT_PROGRAM, matches, KEY_NAME, name, strlen(name) + 1);
    if (command->digest)
        match_value(tables, SUBJECT_PROGRAM, matches, KEY_DIGEST, command->digest, SHA256_BYTES);
}

static void finish_lane(const struct tables *tables, const struct lane *lane, u64 bits,
                        struct matches *rules)
{
    for (const u64 *list = list_at(tables, lane->chains);; list += 2) {
        if ((bits & list[0]) == list[0])
            rules->words[list[1] / 64 % MATCH_WORDS] |= 1ULL << list[1] % 64;
        if (list[1] & LIST_END)
            break;
    }
}

void match_command(const struct tables *tables, const struct command_line *command,
                   struct matches *rules)
{
    const struct table_header *header = tables_header(tables);
    struct progress progress[MAX_LANES] = {};
    struct matches program = {};

    match_program(tables, command, &program);
    for (u32 lane = 0; lane < header->lane_count; lane++)
        progress[lane].bits = program.words[lane];
    for (size_t i = 1; i < command->argv.count; i++) {
        const char *word = command->argv.items[i];
        struct matches matched = {};
        struct scan scan = start(tables, SUBJECT_WORD, &matched);

        feed_text(&scan, word);
        for (u32 lane = 0; lane < header->lane_count; lane++)
            progress_step(&progress[lane], &header->lanes[lane], matched.words[lane],
                          word[0] && is_option(word[0], word[1]));
    }
    for (u32 lane = 0; lane < header->lane_count; lane++)
        finish_lane(tables, &header->lanes[lane], progress[lane].bits, rules);
}

u32 evaluate_exec(const struct tables *tables, const struct caller *caller,
                  const struct command_line *command)
{
    struct matches rules = {};

    match_command(tables, command, &rules);
    return stricter_ruling(rule_on(tables, caller, &rules, OP_EXEC),
                           evaluate_file(tables, caller, command->path, false, ASK_RUN));
}

void match_input(const struct tables *tables, enum subject subject, const void *bytes, size_t size,
                 struct matches *matches)
{
    struct scan scan = start(tables, subject, matches);

    feed(&scan, bytes, size);
}

bool match_step(const struct tables *tables, u32 states[static AUTOMATA], u8 byte,
                struct matches *matches)
{
    bool matched = false;

    for (int automaton = 0; automaton < AUTOMATA; automaton++)
        matched |= step(&(struct scan){tables, matches, {}}, &states[automaton], byte);
    return matched;
}

/* As the kernel's heed_coverage(): only TCP can be steered to the gateway. */
static u32 unless_covered(const struct matches *matches, u8 protocol, u32 ruling)
{
    return protocol == KEY_UDP && RULING_VERDICT(ruling) != VERDICT_DENY &&
                   (set_word(matches, SET_NAMED, 0) & NAMED_FOR_GATEWAY)
               ? FLOOR_RULING(FLOOR_GATEWAY)
               : ruling;
}

u32 evaluate_net(const struct tables *tables, const struct caller *caller, const void *key,
                 size_t size, u32 question)
{
    struct matches matches = {};

    match_input(tables, SUBJECT_NET, key, size, &matches);

    const u32 ruling = rule_on(tables, caller, &matches, question);
    return question == OP_LISTEN || question == ASK_LISTEN_LOOPBACK
               ? ruling
               : unless_covered(&matches, *(const u8 *)key, ruling);
}

/* Up to where the protocol would come. */
static struct scan scan_name(const struct tables *tables, const struct host_name *name, u8 reach,
                             struct matches *matches)
{
    struct scan scan = start(tables, SUBJECT_NET, matches);

    feed(&scan, (const u8[]){KEY_HOST}, 1);
    feed(&scan, host_stem(name, name->size), name->size);
    feed(&scan, (const u8[]){'\0', reach}, 2);
    return scan;
}

u32 evaluate_named(const struct tables *tables, const struct caller *caller,
                   const struct host_name *name, u32 service)
{
    struct matches matches = {};
    struct scan scan = scan_name(tables, name, REACH_LOOKUP, &matches);

    feed(&scan, (const u8[]){service_protocol(service), service >> 8, service}, 3);
    return unless_covered(&matches, service_protocol(service),
                          rule_on(tables, caller, &matches, OP_CONNECT));
}

static u32 distinct_byte_after(const struct scan *scan, u8 byte)
{
    const u32 state = scan->states[ANCHORED];

    return state == STATE_DEAD
               ? 256
               : next_distinct_byte(&scan->tables->pages[state_page(state)], state, byte);
}

static u32 next_service(const struct tables *tables, const struct host_name *name, u32 service)
{
    struct matches ignored = {};
    struct scan scan = scan_name(tables, name, REACH_LOOKUP, &ignored);

    feed(&scan, (const u8[]){service_protocol(service)}, 1);

    const u32 high = distinct_byte_after(&scan, service >> 8);
    feed(&scan, (const u8[]){service >> 8}, 1);

    const u32 low = distinct_byte_after(&scan, service);
    return low < 256 ? (service & ~0xffU) + low : (service & ~0xffffU) + (high << 8);
}

u32 evaluate_connection(const struct tables *tables, const struct caller *caller,
                        struct destination *to, const struct host_name *name, bool *ret_is_covered)
{
    const u32 question = net_question(OP_CONNECT, to);
    struct matches matches = {};
    u8 key[ADDRESS_KEY_BYTES];
    u32 address[4] = {0, 0, htonl(0xffff)};

    match_input(tables, SUBJECT_NET, key, address_key(to, to->first_port, key), &matches);
    memcpy(to->family == 4 ? &address[3] : address, to->address, to->family == 4 ? 4 : 16);
    if (name && question == OP_CONNECT) {
        struct scan scan = scan_name(tables, name, address_reach(address), &matches);

        feed(&scan, (const u8[]){KEY_TCP, to->first_port >> 8, to->first_port}, 3);
    }
    *ret_is_covered |= (set_word(&matches, SET_NAMED, 0) & NAMED_FOR_GATEWAY) != 0;
    return rule_on(tables, caller, &matches, question);
}

u32 evaluate_lookup(const struct tables *tables, const struct caller *caller,
                    const struct host_name *name)
{
    struct caller uncounted = *caller;

    uncounted.spent = false;
    caller = &uncounted;

    u32 ruling = evaluate_named(tables, caller, name, HTTPS_PORT), service = FIRST_SERVICE;

    for (u32 i = 0; i < MAX_PORT_CLASSES; i++) {
        if (RULING_VERDICT(ruling) == VERDICT_ALLOW || service >= SERVICES)
            return ruling;
        ruling = laxer_ruling(ruling, evaluate_named(tables, caller, name, service));
        service = next_service(tables, name, service);
    }
    return FLOOR_RULING(FLOOR_FAULT);
}

const struct rule *ruling_rule(const struct compiled *compiled, u32 ruling)
{
    const u32 rule = RULING_RULE(ruling);

    return RULE_KIND(rule) <= KIND_TOOL ? compiled->rules[RULE_KIND(rule)][RULE_NUMBER(rule)]
                                        : NULL;
}
