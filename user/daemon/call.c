// SPDX-License-Identifier: Apache-2.0
#include "daemon/call.h"

json_t *call_to_json(const struct call *call)
{
    auto_buf struct buf text = {};

    put_decision(&text, &call->decision);
    if (call->message)
        put_text_member(&text, "message", call->message);
    buf_putc(&text, '}');
    if (text.failed)
        return NULL;
    text.data[0] = '{';
    return json_loadb(text.data, text.size, 0, NULL);
}
