// SPDX-License-Identifier: Apache-2.0
#include "kernel/remedy.h"

#include "base/text.h"

/* A file in grub.d outlasts upgrades, and is read after those with which cloud images override
 * /etc/default/grub. */
#define DEBIAN_BEFORE "run: echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX "
#define DEBIAN_AFTER \
    "\"' | sudo tee /etc/default/grub.d/99-agbpf.cfg && sudo update-grub && sudo reboot"
#define FEDORA_BEFORE "run: sudo grubby --update-kernel=ALL --args="

/* The words before the parameter, and after it. */
static const struct remedy {
    const char *id, *before, *after;
} remedies[] = {
    {"debian", DEBIAN_BEFORE, DEBIAN_AFTER},
    {"ubuntu", DEBIAN_BEFORE, DEBIAN_AFTER},
    {"fedora", FEDORA_BEFORE, " && sudo reboot"},
    {"rhel", FEDORA_BEFORE, " && sudo reboot"},
    {"arch", "add ",
     " to GRUB_CMDLINE_LINUX in /etc/default/grub and run \"sudo grub-mkconfig -o "
     "/boot/grub/grub.cfg\"; or with systemd-boot to the options line in "
     "/boot/loader/entries/*.conf; "
     "or for a unified kernel image to /etc/kernel/cmdline and run \"sudo mkinitcpio -P\"; then "
     "reboot"},
    {NULL, "add ", " to the kernel command line and reboot"},
};

/* Is ID the distribution, or one that it is like? */
static bool is_like(const char *os_release, const char *id)
{
    auto_free char *text = strdup(os_release);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *key = strsep(&line, "=");

        for (char *word;
             (streq(key, "ID") || streq(key, "ID_LIKE")) && (word = strsep(&line, " \"'\r"));)
            if (streq(word, id))
                return true;
    }
    return false;
}

void put_lsm_remedy(struct buf *out, const char *os_release, const char *list)
{
    const struct remedy *remedy = remedies;

    while (remedy->id && !is_like(os_release, remedy->id))
        remedy++;
    buf_printf(out, "%slsm=%s%s", remedy->before, list, remedy->after);
}
