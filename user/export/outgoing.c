// SPDX-License-Identifier: Apache-2.0
#include "export/outgoing.h"

#include "audit/ocsf.h"
#include "base/proc.h"
#include "base/text.h"

static int format(struct outgoing *outgoing, const struct export *export)
{
    const struct line line = {.text = outgoing->line.data, .size = outgoing->line.size};

    if (!outgoing->record || outgoing->line.failed)
        return -ENOMEM;
    if (export->ocsf)
        put_ocsf(&outgoing->text, &line, outgoing->record, node_name());
    else
        buf_put(&outgoing->text, line.text, line.size);
    return buf_result(&outgoing->text);
}

int outgoing_make(struct outgoing *outgoing, const struct export *export, json_t *record)
{
    outgoing_done(outgoing);
    outgoing->record = record;
    put_json_text(&outgoing->line, record);
    return format(outgoing, export);
}

int outgoing_read(struct outgoing *outgoing, const struct export *export, FILE *records)
{
    auto_free char *line = NULL;
    const ssize_t size = getline(&line, &(size_t){0}, records);

    if (size <= 0)
        return feof(records) ? 0 : negative_errno();
    outgoing_done(outgoing);
    outgoing->record = json_loadb(line, size - 1, 0, NULL);
    if (json_is_object(outgoing->record)) {
        buf_put(&outgoing->line, line, size - 1);
    } else {
        buf_puts(&outgoing->line, "{\"type\":\"damaged\",\"text\":");
        put_json_bytes(&outgoing->line, line, size - 1);
        buf_putc(&outgoing->line, '}');
        json_decref(EXCHANGE(outgoing->record, json_pack("{ss}", "type", "damaged")));
    }
    return format(outgoing, export) ?: 1;
}

void outgoing_done(struct outgoing *outgoing)
{
    buf_done(&outgoing->line);
    buf_done(&outgoing->text);
    json_decref(outgoing->record);
    *outgoing = (struct outgoing){};
}
