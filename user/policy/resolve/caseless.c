// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/steps.h"

#include "base/text.h"
#include "policy/resolve/file_tree.h"

#include <ctype.h>

/* Each can stand for a name that looks nothing like it, and hardly any real name has one. */
static const char *const disguises[] = {
    /* A short name on FAT or NTFS, and the ends that those drop. */
    "{?,??,???,????,?????,??????}~[0-9]*",
    "*[. ]",
    /* What Unicode folds to ASCII: the long s, the Kelvin sign, ligatures, ";" and "`". */
    "*{\\xc5\\xbf,\\xe2\\x84\\xaa,\\xef\\xac[\\x80-\\x86],\\xcd\\xbe,\\xe1\\xbf\\xaf}*",
    /* What it folds to another ideograph. */
    "*{\\xef[\\xa4-\\xab],\\xf0\\xaf}*",
    /* What it folds to nothing: Default_Ignorable_Code_Point. */
    "*{\\xc2\\xad,\\xcd\\x8f,\\xd8\\x9c,\\xe3\\x85\\xa4,\\xf3\\xa0}*",
    "*\\xe1{\\x85[\\x9f\\xa0],\\x9e[\\xb4\\xb5],\\xa0[\\x8b-\\x8f]}*",
    "*\\xe2{\\x80[\\x8b-\\x8f\\xaa-\\xae],\\x81[\\xa0-\\xaf]}*",
    "*\\xef{\\xb8[\\x80-\\x8f],\\xbb\\xbf,\\xbe\\xa0,\\xbf[\\xb0-\\xb8]}*",
    "*\\xf0{\\x9b\\xb2[\\xa0-\\xa3],\\x9d\\x85[\\xb3-\\xba]}*",
};

bool ignores_case(const struct environment *environment, const char *file)
{
    auto_free char *other = strdup(file);
    struct stat one, two;

    if (!other)
        out_of_memory();
    for (char *at = strrchr(other, '/'); *at; at++)
        *at = (char)(isalpha((u8)*at) ? *at ^ 0x20 : *at);
    /* The real spelling comes first, since the kernel keeps the one that it is first given. */
    return !streq(file, other) && look_at(environment, file, &one) &&
           look_at(environment, other, &two) && one.st_ino == two.st_ino &&
           one.st_dev == two.st_dev && (S_ISDIR(one.st_mode) || one.st_nlink == 1);
}

void refuse_disguised_names(struct arena *arena, struct policy *policy)
{
    struct rule rule = {.name = "disguised-names",
                        .message = "This file system ignores case, and can take such a name for "
                                   "that of a refused file.",
                        .at = {.file = policy->source},
                        .action = VERDICT_DENY};

    vec_foreach(folder, &policy->caseless)
        for (size_t i = 0; i < COUNT_OF(disguises); i++)
            vec_push(
                arena, &rule.covers[OP_READ],
                (struct pattern){arena_printf(arena, "%s/**/%s", *folder, disguises[i]), rule.at});
    if (policy->caseless.count)
        vec_push(arena, &policy->rules, rule);
}
