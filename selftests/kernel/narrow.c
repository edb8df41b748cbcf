// SPDX-License-Identifier: Apache-2.0
/* An AArch32 program with no library, which makes one system call and exits with its errno. */
#include "narrow.h"

enum {
    CALL_EXIT = 1,
    CALL_READ = 3
};

__attribute__((section(".request"))) struct narrow_request request;

static int call(unsigned number, const unsigned arguments[static 5])
{
    register unsigned r0 __asm__("r0") = arguments[0], r1 __asm__("r1") = arguments[1],
                         r2 __asm__("r2") = arguments[2], r3 __asm__("r3") = arguments[3],
                         r4 __asm__("r4") = arguments[4], r7 __asm__("r7") = number;

    __asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r7) : "memory");
    return (int)r0;
}

void start(void)
{
    (void)call(CALL_READ, (unsigned[5]){0, NARROW_ADDRESS, sizeof(request)});

    const int result = call(request.number, request.arguments);
    (void)call(CALL_EXIT, (unsigned[5]){result < 0 ? -result : 0});
}
