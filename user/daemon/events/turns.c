// SPDX-License-Identifier: Apache-2.0
#include "daemon/events/turns.h"

#include <ctype.h>

#define KEPT_COMMANDS 16
#define COMPARED_BYTES 2048

/* Shells quote the same words in many ways, so only their letters and digits are compared, with a
 * space for each run of anything else. */
static const char *essence_of(const char *text, char room[static COMPARED_BYTES + 3])
{
    size_t size = 1;

    for (room[0] = ' '; *text && size < COMPARED_BYTES; text++)
        if (isalnum((u8)*text) || room[size - 1] != ' ')
            room[size++] = isalnum((u8)*text) ? *text : ' ';
    memcpy(room + size - (room[size - 1] == ' '), " ", sizeof(" "));
    return room;
}

void turns_note(struct attachment *agent, u64 seq, const json_t *tool_calls)
{
    char room[COMPARED_BYTES + 3];

    json_foreach_item(call, tool_calls) {
        if (strlen(essence_of(json_text(call, "command"), room)) < strlen(" x "))
            continue;
        agent->asked = agent->asked ?: json_array();
        (void)json_array_insert_new(agent->asked, 0,
                                    json_pack("{sI ss}", "seq", (json_int_t)seq, "words", room));
        (void)json_array_remove(agent->asked, KEPT_COMMANDS);
    }
}

/* Either it is a shell that was given what was asked for, or it is one command of that. */
u64 turn_of_command(const struct attachment *agent, const char *command)
{
    char room[COMPARED_BYTES + 3];

    if (!agent || !agent->asked)
        return 0;

    const char *words = essence_of(memrchr(command, '/', strcspn(command, " ")) ?: command, room);
    json_foreach_item(asked, strlen(words) < strlen(" x ") ? NULL : agent->asked)
        if (strstr(words, json_text(asked, "words")) || strstr(json_text(asked, "words"), words))
            return json_count(asked, "seq");
    return 0;
}
