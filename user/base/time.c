// SPDX-License-Identifier: Apache-2.0
#include "base/time.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#define DAY_NS (86400 * NSEC_PER_SEC)

static u64 clock_ns(clockid_t clock)
{
    struct timespec now = {};

    (void)clock_gettime(clock, &now);
    return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

u64 boot_ns(void)
{
    return clock_ns(CLOCK_BOOTTIME);
}

s64 wall_offset_ns(void)
{
    return (s64)(clock_ns(CLOCK_REALTIME) - boot_ns());
}

void put_time(struct buf *out, u64 wall_ns)
{
    /* Records come many to a second. */
    static time_t formatted = -1;
    static char seconds[32];
    const time_t now = (time_t)(wall_ns / NSEC_PER_SEC);
    char fraction[] = ".000000Z";
    struct tm parts;

    if (now != formatted && gmtime_r(&now, &parts) &&
        strftime(seconds, sizeof(seconds), "%Y-%m-%dT%H:%M:%S", &parts))
        formatted = now;
    for (u32 i = 6, rest = wall_ns % NSEC_PER_SEC / 1000; rest; i--, rest /= 10)
        fraction[i] = (char)('0' + rest % 10);
    buf_puts(out, seconds);
    buf_puts(out, fraction);
}

int parse_duration(const char *text, u64 *ret_ns)
{
    static const struct {
        const char *name;
        u64 ns;
    } units[] = {{"ms", NSEC_PER_SEC / 1000},
                 {"s", NSEC_PER_SEC},
                 {"m", 60 * NSEC_PER_SEC},
                 {"h", 3600 * NSEC_PER_SEC},
                 {"d", DAY_NS}};
    const u64 max = 365 * DAY_NS;
    u64 total = 0;

    while (isdigit((u8)*text)) {
        char *end;
        const u64 count = strtoull(text, &end, 10);
        size_t i = 0;

        while (i < COUNT_OF(units) && strncasecmp(end, units[i].name, strlen(units[i].name)) != 0)
            i++;
        if (i == COUNT_OF(units) || count > (max - total) / units[i].ns)
            return -EINVAL;
        total += count * units[i].ns;
        text = end + strlen(units[i].name);
    }
    if (*text || !total)
        return -EINVAL;
    *ret_ns = total;
    return 0;
}
