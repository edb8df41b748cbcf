// SPDX-License-Identifier: Apache-2.0
#include "cli/refusals.h"

#include "audit/show.h"
#include "base/text.h"

void put_refusal(struct buf *out, const json_t *refusal)
{
    const char *program = json_text(json_object_get(refusal, "process"), "exe");

    put_call_summary(out, refusal);
    if (*program) {
        buf_puts(out, " by ");
        put_display(out, program);
    }
    if (json_count(refusal, "count") > 1)
        buf_printf(out, ", %llu times", json_count(refusal, "count"));
    buf_putc(out, '\n');
}

void put_advice(struct buf *out, const json_t *refusal)
{
    const char *message = json_text(refusal, "message"), *fix = json_text(refusal, "fix");

    if (*message) {
        buf_puts(out, "    ");
        put_display(out, message);
        buf_putc(out, '\n');
    }
    if (*fix)
        buf_puts(out, "    To allow it, add to the rules of a policy that extends this one:\n");
    /* A fix is printable ASCII already. */
    for (size_t size; *fix; fix += size + (fix[size] != '\0'))
        buf_printf(out, "      %.*s\n", (int)(size = strcspn(fix, "\n")), fix);
}
