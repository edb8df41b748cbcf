// SPDX-License-Identifier: Apache-2.0
/* The coding agents that agbpf knows by name, so that each gets its own state and no other's. */
#pragma once

#include "policy/resolve/environment.h"

/* The agent that a command line starts, or OTHER_AGENT. */
const char *agent_of_command(const strings *argv);
/* The values of KEY in Codex's config.toml: at its top, and for each provider of models. */
strings codex_settings(struct arena *arena, const struct environment *environment, const char *key);
/* The names of the variables that hold the key of the agent's model. */
strings model_keys(struct arena *arena, const struct environment *environment);
/* Those of the folders in ~/.claude/projects that belong to the workspace. */
strings claude_projects(struct arena *arena, const struct environment *environment);
/* Claude Code makes its file in place at its first start, which would ask. Later it saves by
 * renaming. */
void seed_agent_state(struct arena *arena, const struct environment *environment);
/* The index of the word that names a known agent, or else the count. */
size_t agents_word(const strings *argv);
/* Of the providers in Codex's settings that take their key from this variable, or from its login.
 */
strings codex_urls_for_key(struct arena *arena, const struct environment *environment,
                           const char *key);
