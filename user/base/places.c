// SPDX-License-Identifier: Apache-2.0
#include "base/places.h"

#include "base/file.h"

#include <stdlib.h>

static const char *moved[PLACE_COUNT];

void move_place(enum place which, const char *path)
{
    moved[which] = path;
}

const char *place(enum place which)
{
    static const char *const places[PLACE_COUNT][2] = {
        [PLACE_CONFIG] = {"AGBPF_CONFIG_DIR", "/etc/agbpf"},
        [PLACE_RUN] = {"AGBPF_RUN_DIR", "/run/agbpf"},
        [PLACE_STATE] = {"AGBPF_STATE_DIR", "/var/lib/agbpf"},
        [PLACE_LOG] = {"AGBPF_LOG_DIR", "/var/log/agbpf"},
        [PLACE_PINS] = {"AGBPF_PIN_DIR", "/sys/fs/bpf/agbpf"},
    };
    const char *chosen = moved[which] ?: secure_getenv(places[which][0]);

    return chosen && *chosen ? chosen : places[which][1];
}

const char *user_state_folder(struct arena *arena, const char *home)
{
    const char *state = getenv("XDG_STATE_HOME");

    return state && state[0] == '/' ? arena_printf(arena, "%s/agbpf", state)
                                    : arena_printf(arena, "%s/.local/state/agbpf", home);
}

bool is_in_vm(void)
{
    return secure_getenv(VM_VARIABLE) != NULL;
}

int open_in_place(enum place which, const char *name, mode_t mode)
{
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/%s", place(which), name);
    return buf_result(&path) ?: open_made_directory(buf_text(&path), mode);
}
