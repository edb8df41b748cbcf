// SPDX-License-Identifier: Apache-2.0
/* Shell completion, from the table of verbs. */
#include "base/text.h"
#include "cli/verbs.h"
#include "policy/lang/builtin.h"
#include "policy/lang/model.h"

static void put_list(struct buf *out, const char *prefix, const char *const *words)
{
    for (; *words; words++)
        buf_printf(out, " %s%s", prefix, *words);
}

/* Both shells call this with the words before the cursor. It sets `choices`, and `files` if those
 * may be named too; or `command`, to the position of the command that is being run. */
static void put_chooser(struct buf *out)
{
    buf_puts(out,
             "_agbpf_choose() {\n    local verb=$1 last= word position=1\n    case \"$1 $2\" in\n");
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (strchr(verb->name, ' '))
            buf_printf(out, "    '%s') verb=\"$1 $2\" ;;\n", verb->name);
    buf_puts(out, "    esac\n"
                  "    for word in \"$@\"; do\n        position=$((position + 1)) last=$word\n"
                  "        if [ \"$word\" = -- ]; then command=$position; return; fi\n    done\n"
                  "    case $last in\n    --policy) files=1 choices='");
    put_list(out, "builtin:", builtin_names);
    buf_puts(out, "'; return ;;\n    --op | explain) choices='");
    put_list(out, "", op_names);
    buf_puts(out, "'; return ;;\n    --verdict) choices='");
    put_list(out, "", verdict_names);
    buf_puts(out, "'; return ;;\n    --format) choices='text json ocsf'; return ;;\n    --for) "
                  "choices='once 10m 1h agent always'; return ;;\n"
                  "    completion) choices='bash zsh'; return ;;\n    esac\n    case $verb in\n");
}

static int first_word_size(const struct verb *verb)
{
    return (int)strcspn(verb->name, " ");
}

/* The table keeps those with one first word together. True at its end. */
static bool starts_group(const struct verb *verb)
{
    return verb == verbs || !verb->name || first_word_size(verb) != first_word_size(verb - 1) ||
           strncmp(verb->name, verb[-1].name, first_word_size(verb)) != 0;
}

/* The first words, and then what follows each that is no verb by itself. */
static void put_groups(struct buf *out)
{
    buf_puts(out, "    '') choices='");
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (starts_group(verb))
            buf_printf(out, " %.*s", first_word_size(verb), verb->name);
    for (const struct verb *verb = verbs; verb->name; verb++) {
        if (!starts_group(verb) || !strchr(verb->name, ' '))
            continue;
        buf_printf(out, "' ;;\n    '%.*s') choices='", first_word_size(verb), verb->name);
        for (const struct verb *member = verb; member == verb || !starts_group(member); member++)
            buf_puts(out, strchr(member->name, ' '));
    }
    buf_puts(out, "' ;;\n");
}

static void put_options_of(struct buf *out, const struct verb *verb)
{
    buf_printf(out, "    '%s') files=1 choices='", verb->name);
    for (int id = 0; id < OPT_COUNT; id++)
        if (verb_takes(verb, id))
            buf_printf(out, " --%s", option_texts[id].name);
    if (after_prefix(verb->name, "policy") &&
        (strchr(verb->operands, 'P') || strstr(verb->operands, "OLD")))
        put_list(out, "builtin:", builtin_names);
    buf_puts(out, "' ;;\n");
}

static const char bash_part[] =
    "_agbpf() {\n"
    "    local choices= files= command= before current=${COMP_LINE:0:COMP_POINT}\n"
    "    # Bash itself splits words at colons.\n"
    "    read -ra before <<<\"${current% *}\"\n"
    "    current=${current##* }\n"
    "    _agbpf_choose \"${before[@]:1}\"\n"
    "    if [ \"$command\" = ${#before[@]} ]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -c -- \"$current\")\n"
    "    elif [ -n \"$current\" ] || [ -z \"$files\" ]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$current\")\n"
    "        [[ $current != *:* ]] || COMPREPLY=(\"${COMPREPLY[@]#*:}\")\n"
    "    fi\n"
    "}\n"
    "complete -o default -F _agbpf agbpf\n";

static const char zsh_part[] =
    "_agbpf() {\n"
    "    local choices= files= command=\n"
    "    _agbpf_choose \"${(@)words[2,CURRENT-1]}\"\n"
    "    if [ -n \"$command\" ]; then\n"
    "        shift $command words\n"
    "        (( CURRENT -= command ))\n"
    "        _normal\n"
    "        return\n"
    "    fi\n"
    "    compadd -- ${=choices}\n"
    "    [ -z \"$files\" ] || _files\n"
    "}\n"
    "if [ \"$funcstack[1]\" = _agbpf ]; then _agbpf \"$@\"; else compdef _agbpf agbpf; fi\n";

int do_completion(const struct options *options)
{
    const char *shell = options->operands.items[0];
    auto_buf struct buf out = {};

    if (!streq(shell, "bash") && !streq(shell, "zsh"))
        return usage_error("there is completion for bash and zsh, and not for \"%s\"", shell);
    buf_puts(&out, streq(shell, "zsh") ? "#compdef agbpf\n" : "");
    put_chooser(&out);
    put_groups(&out);
    for (const struct verb *verb = verbs; verb->name; verb++)
        put_options_of(&out, verb);
    buf_printf(&out, "    esac\n}\n%s", streq(shell, "zsh") ? zsh_part : bash_part);
    print_buf(stdout, &out);
    return 0;
}
