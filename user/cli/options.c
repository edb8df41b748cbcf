// SPDX-License-Identifier: Apache-2.0
#include "cli/options.h"

#include "base/text.h"

const struct option_text option_texts[OPT_COUNT] = {
    [OPT_POLICY] = {"policy", "P", "a file, oci://REF, or builtin:NAME from \"policy list\""},
    [OPT_CGROUP] = {"cgroup", "C", "a cgroup's path, a systemd unit or a container id"},
    [OPT_NAME] = {"name", "N", "the agent's name, or the server's"},
    [OPT_WORKSPACE] = {"workspace", "DIR", "what ./ and ${WORKSPACE} mean in the policy"},
    [OPT_SET] = {"set", "VAR=VALUE", "define a policy variable; may be repeated"},
    [OPT_USER] = {"user", "U", "the agent's user, by name or number"},
    [OPT_PROGRAM] = {"program", "FILE", "the program that makes the call, for when and unless"},
    [OPT_AUDIT] = {"audit", NULL,
                   "record what would be refused, and refuse only what the floor does"},
    [OPT_NO_ASK] = {"no-ask", NULL, "deny instead of asking"},
    [OPT_CONTAINERS] = {"containers", NULL, "let runc, crun or systemd set a container or unit up"},
    [OPT_ALLOW_NEW_PRIVS] = {"allow-new-privs", NULL, "let set-user-ID programs work (root only)"},
    [OPT_VM] = {"vm", NULL, "in a VM of your own, which needs neither root nor BPF on this host"},
    [OPT_KERNEL] = {"kernel", "FILE", "the kernel that the VM boots"},
    [OPT_AGENT] = {"agent", "N", "only this agent"},
    [OPT_OP] = {"op", "O", "only this operation, such as read, exec, connect, http or model"},
    [OPT_VERDICT] = {"verdict", "V", "only allow, ask or deny"},
    [OPT_SINCE] = {"since", "SEQ|TIME|AGE", "start after this record, or at this time"},
    [OPT_UNTIL] = {"until", "SEQ|TIME|AGE", "end with this record, or at this time"},
    [OPT_FORMAT] = {"format", "F", "text, json (as stored) or ocsf; for bom, cyclonedx or spdx"},
    [OPT_HEAD] = {"head", "FILE", "a checkpoint from \"log head\" that the log must have"},
    [OPT_KEY] = {"key", "FILE",
                 "the public key to check signatures with, or the private one to sign"},
    [OPT_ALL] = {"all", NULL, "leave nothing out, not even routine probes"},
    [OPT_HOOK] = {"hook", NULL, "as an agent's hook after a tool: tell its model of new refusals"},
    [OPT_FOLDER] = {"folder", NULL, "allow the whole folder that the file is in"},
    [OPT_WATCH] = {"watch", NULL,
                   "show calls as they are held; on a terminal, answer with single keys"},
    [OPT_FOR] = {"for", "once|DURATION|agent|always",
                 "how long the same call stays approved (default once)"},
    [OPT_REASON] = {"reason", "TEXT", "why, for the record"},
    [OPT_MARKED] = {"marked", "MARK,...", "as if the agent had these marks"},
    [OPT_SPENT] = {"spent", NULL, "as if every budget were spent"},
    [OPT_FROM_LOG] = {"from-log", NULL,
                      "learn from the log's records of an agent, and run nothing"},
    [OPT_OUTPUT] = {"output", "FILE", "write to this new file, and not to stdout"},
    [OPT_DIR] = {"dir", "DIR", "the log's folder"},
    [OPT_LOG_DIR] = {"log-dir", "DIR",
                     "its own log (default ~/.local/state/agbpf/{mcp,gateway}/NAME)"},
    [OPT_SIGN] = {"sign", "KEY", "sign it with this private key, as cosign would"},
    [OPT_BUNDLE] = {"bundle", "FILE", "the signature (default PATH.sigstore.json)"},
    [OPT_IDENTITY] = {"identity", "ID", "who must have signed without a key: an address or a URL"},
    [OPT_ISSUER] = {"issuer", "URL", "the OpenID provider that vouched for that identity"},
    [OPT_TRUSTED_ROOT] = {"trusted-root", "F", "Sigstore's trusted_root.json, for those two"},
    [OPT_REFUSE] = {"refuse", "SEVERITY", "demand a signed scan with no finding at or above this"},
    [OPT_TO] = {"to", "DIR", "also write it to this new folder, with its signatures beside it"},
    [OPT_FROM_LAYOUT] = {"from-layout", "DIR",
                         "read it from this OCI layout, and not the registry"},
    [OPT_TO_LAYOUT] = {"to-layout", "DIR", "write it, with its signatures, to this OCI layout"},
    [OPT_CA_FILE] = {"ca-file", "FILE", "the authorities to trust for the registry"},
    [OPT_PLAIN_HTTP] = {"plain-http", NULL, "reach the registry without TLS"},
    [OPT_KUBERNETES] = {"kubernetes", NULL, "guard this node's pods by the cluster's ToolPolicies"},
    [OPT_TIMEOUT] =
        {"timeout", "DURATION",
         "give up after this long (default never; in a scan, 30m a scanner and 1m a run)"},
    [OPT_RUN] = {"run", NULL, "also run it, with decoy credentials and no network"},
    [OPT_FAIL_ON] = {"fail-on", "SEVERITY", "info, low, medium, high (the default) or critical"},
    [OPT_SKIP] = {"skip", "SCANNER,...", "do without these; the report is then not complete"},
    [OPT_MODEL] = {"model", "NAME", "the model to attack, at an endpoint"},
    [OPT_ATTEST] = {"attest", NULL, "sign the report with --key, and store it beside the target"},
    [OPT_SARIF] = {"sarif", NULL, "print SARIF"},
    [OPT_DETECT] = {"detect", "KIND,...", "what to look for, such as secrets or injection"},
    [OPT_SOURCE] = {"source", "FILE", "what the text must follow from, for ungrounded"},
    [OPT_THRESHOLD] = {"threshold", "SCORE", "the least score of a model's finding (default 0.5)"},
    [OPT_BUDGET] = {"budget", "DURATION",
                    "each model's time; the rest is then a finding (default 1m)"},
    [OPT_AS] = {"as", "NAME", "store it under this name; a kind's makes it that kind's model"},
    [OPT_INCLUDE] = {"include", "GLOB,...", "only these files; for a kind, only this graph"},
    [OPT_DIGEST] = {"digest", "D", "refuse it unless its digest is this sha256:HEX"},
    [OPT_UPDATE] = {"update", NULL, "move to what the source has now"},
    [OPT_LISTEN] = {"listen", "ADDR:PORT", "where to serve, such as 127.0.0.1:4000"},
    [OPT_CALLERS] = {"callers", "FILE", "those who may call, each with a key and perhaps a policy"},
    [OPT_TLS_CERT] = {"tls-cert", "FILE", "serve TLS with this certificate and its chain, as PEM"},
    [OPT_TLS_KEY] = {"tls-key", "FILE", "its key, if that is in another file"},
    [OPT_JSON] = {"json", NULL, "print JSON"},
    [OPT_HELP] = {"help", NULL, "print this"},
};

static int find_option(const struct verb *verb, struct arena *arena, const char *word,
                       struct error *error)
{
    const char *given = arena_copy(arena, word, strcspn(word, "="));
    const char *name = streq(given, "-h") ? "help" : after_prefix(given, "--") ?: "";
    const char *names[OPT_COUNT + 1] = {};

    for (int id = 0, count = 0; id < OPT_COUNT; id++) {
        if (verb_takes(verb, id) && streq(option_texts[id].name, name))
            return id;
        if (verb_takes(verb, id))
            names[count++] = option_texts[id].name;
    }

    const char *close = closest_word(given + strspn(given, "-"), names);
    return fail(error, -EINVAL, "%s has no option %s%s%s%s", verb->name, given,
                close ? "; did you mean --" : "", close ?: "", close ? "?" : "");
}

/* Returns how many words it took. */
static int take_option(const struct verb *verb, char **words, struct options *options,
                       struct error *error)
{
    const int id = find_option(verb, options->arena, words[0], error);
    const char *joined = strchr(words[0], '=');

    if (id < 0)
        return id;

    const char *value = joined ? joined + 1 : option_texts[id].value ? words[1] : "";
    if (!option_texts[id].value && joined)
        return fail(error, -EINVAL, "--%s takes no value", option_texts[id].name);
    if (!value || (option_texts[id].value && !*value))
        return fail(error, -EINVAL, "--%s needs a value: %s", option_texts[id].name,
                    option_texts[id].value);
    /* Which of two policies was meant is not for us to guess. */
    if (options->values[id] && id != OPT_SET && !streq(options->values[id], value))
        return fail(error, -EINVAL, "--%s is given twice", option_texts[id].name);
    options->values[id] = value;
    if (id == OPT_SET)
        vec_push(options->arena, &options->settings, value);
    return 1 + (option_texts[id].value && !joined);
}

/* A command's own options are none of ours, even with no "--" before it. */
static bool command_has_begun(const struct verb *verb, const strings *operands, bool wraps)
{
    if (streq(verb->name, "explain"))
        return operands->count > 1 && streq(operands->items[0], "exec");
    return (streq(verb->name, "run") || (streq(verb->name, "mcp") && wraps) ||
            streq(verb->name, "policy learn")) &&
           operands->count;
}

int parse_options(const struct verb *verb, int argc, char **argv, struct options *ret,
                  struct error *error)
{
    bool only_operands = false;

    for (int i = 1, taken = 1; i < argc; i += taken, taken = 1) {
        if (only_operands || argv[i][0] != '-' || !argv[i][1] ||
            command_has_begun(verb, &ret->operands, ret->values[OPT_NAME]))
            vec_push(ret->arena, &ret->operands, argv[i]);
        else if (streq(argv[i], "--"))
            only_operands = true;
        else if ((taken = take_option(verb, argv + i, ret, error)) < 0)
            return taken;
    }
    if (ret->values[OPT_HELP])
        return 0;
    if (ret->operands.count < (size_t)verb->least)
        return fail(error, -EINVAL, "%s needs %s", verb->name, verb->operands);
    if (ret->operands.count > (size_t)verb->most)
        return fail(error, -EINVAL, "%s did not expect \"%s\"", verb->name,
                    ret->operands.items[verb->most]);
    return 0;
}

void print_verb_help(const struct verb *verb)
{
    printf("Usage: agbpf %s [OPTION]... %s\n\n%s\n\n", verb->name, verb->operands,
           verb->summary ?: "");
    for (int id = 0; id < OPT_COUNT; id++) {
        if (!verb_takes(verb, id))
            continue;

        const int width = printf("  --%s %s", option_texts[id].name, option_texts[id].value ?: "");
        printf("%*s%s\n", width < 20 ? 22 - width : 2, "", option_texts[id].help);
    }
}
