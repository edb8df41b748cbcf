// SPDX-License-Identifier: Apache-2.0
#include "cli/vm.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/text.h"
#include "cli/project.h"
#include "cli/verbs.h"
#include "client/connection.h"
#include "vm/session.h"

#include <fcntl.h>

EMBED(setup_script, "user/vm/setup");

const char *chosen_vm_folder;

void turn_to_vms(struct arena *arena, const char *home)
{
    auto_buf struct buf saved = {};

    chosen_vm_folder = vm_folder(arena, home);
    put_saved_folder(&saved, the_person());
    /* The daemon's folder is the safer one, since no policy lets an agent at it. */
    if (access(buf_text(&saved), F_OK) < 0)
        keep_saved_in(chosen_vm_folder);
    use_no_vm(NULL);
}

static void find_running(struct arena *arena)
{
    auto_close int runs = open_directory(arena_printf(arena, "%s/" RUNS_FOLDER, chosen_vm_folder));
    auto_closedir DIR *listing = runs < 0 ? NULL : list_directory(runs);
    const char *wanted = getenv(CHOSEN_VM_VARIABLE);
    auto_buf struct buf names = {};
    size_t count = 0;

    for (const struct dirent *entry; (entry = next_entry(listing));)
        if ((!wanted || streq(wanted, entry->d_name)) && vm_is_running(runs, entry->d_name))
            buf_printf(&names, count++ ? ", %s" : "%s", entry->d_name);
    if (count > 1)
        use_no_vm(arena_printf(
            arena, "several VMs are running (%s); choose one with " CHOSEN_VM_VARIABLE "=NAME",
            buf_text(&names)));
    else if (count)
        use_vm_at(openat(runs, buf_text(&names), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static bool has_had_daemon(void)
{
    return access(place(PLACE_RUN), F_OK) == 0 || access(place(PLACE_STATE), F_OK) == 0;
}

const char *vm_option(void)
{
    return uses_vm() && has_had_daemon() ? " --vm" : "";
}

int choose_vm(const struct options *options, struct error *error)
{
    const bool is_asked_for = options->values[OPT_VM] || getenv(CHOSEN_VM_VARIABLE);
    struct account account;

    if (!is_asked_for && (has_had_daemon() || access(place(PLACE_LOG), F_OK) == 0))
        return 0;

    const int r = choose_account(options, &account, error);
    if (r < 0 || (!is_asked_for && access(vm_folder(options->arena, account.home ?: ""), F_OK) < 0))
        return r;
    turn_to_vms(options->arena, account.home ?: "");
    move_place(PLACE_LOG, arena_printf(options->arena, "%s/" VM_LOG_FOLDER, chosen_vm_folder));
    find_running(options->arena);
    return 0;
}

void put_vm_offer(struct buf *out, const struct options *options)
{
    struct account account;
    struct machine machine = {};
    struct error error;

    buf_puts(out, "\"agbpf run --vm\" needs none of that, as it enforces in a VM");
    if ((choose_account(options, &account, &error) ?: find_machine(options->arena, account.home ?: "", NULL, 0, &machine, &error)
             ?: check_namespaces(&error)) < 0)
        buf_printf(out, ". But %s", error.text);
    else if (!machine.has_kvm)
        buf_printf(out, ". That will be slow, since %s", why_no_kvm());
}

/* With no FOLDER it is root's part. */
static int run_script(const char *folder, const struct account *account)
{
    auto_free char *program = read_link_at(AT_FDCWD, "/proc/self/exe");
    const pid_t child = fork();

    if (child == 0 && (!*folder || become_account(account) == 0))
        (void)execl("/bin/sh", "sh", "-c", setup_script, "setup", folder, program, MONITOR_PROGRAM,
                    NULL);
    if (child == 0)
        _exit(EXIT_UNABLE);
    return child < 0 || wait_for_child(child) ? EXIT_UNABLE : 0;
}

int do_vm_setup(const struct options *options)
{
    struct account account;
    struct machine machine;
    struct error error;
    int r = choose_account(options, &account, &error);

    if (r < 0 || !account.home)
        return exit_status(r, &error) ?: usage_error("you have no home folder to keep a kernel in");
    if ((geteuid() == 0 && run_script("", &account)) ||
        run_script(vm_folder(options->arena, account.home), &account))
        return EXIT_UNABLE;
    r = find_machine(options->arena, account.home, NULL, 0, &machine, &error)
            ?: check_namespaces(&error);
    if (r == 0)
        puts("\"agbpf run --vm -- CMD\" can now be used.");
    return exit_status(r, &error);
}
