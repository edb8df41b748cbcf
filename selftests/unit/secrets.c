// SPDX-License-Identifier: Apache-2.0
/* Masking credentials in command lines. Every value here is made up. */
#include "unit.h"

#include "audit/event.h"
#include "base/secrets.h"

/* A bar stands for the NUL between words. */
static const char *masked(const char *line)
{
    char *text = arena_printf(&context.arena, "%s", line);
    auto_buf struct buf out = {};

    for (char *bar = text; (bar = strchr(bar, '|')); *bar++ = '\0') {
    }
    (void)put_masked(&out, text, strlen(line));
    for (size_t i = 0; i < out.size; i++)
        out.data[i] = (char)(out.data[i] ?: '|');
    return arena_text(&context.arena, &out);
}

TEST(credentials_in_a_command_line_are_masked)
{
    static const char *const cases[][2] = {
        {"git|clone|https://me:hunter2@example.com/a",
         "git|clone|https://me:[masked]@example.com/a"},
        {"psql|postgres://me:p@ss@db/x", "psql|postgres://me:[masked]@db/x"},
        {"curl|-H|Authorization: Bearer abc.def", "curl|-H|Authorization: Bearer [masked]"},
        {"curl|-u|me:hunter2|x", "curl|-u|me:[masked]|x"},
        {"tool|--password|two words|x", "tool|--password|[masked]|x"},
        {"tool|--api-key=abc|x", "tool|--api-key=[masked]|x"},
        {"sh|-c|DB_PASSWORD=abc; rm x", "sh|-c|DB_PASSWORD=[masked]; rm x"},
        {"curl|https://example.com/?token=abc&a=1", "curl|https://example.com/?token=[masked]&a=1"},
        {"echo|ghp_"
         "0000AAAA0000AAAA0000AAAA",
         "echo|[masked]"},
        {"sh|-c|ACME_KEY='0a1b2c3d4e5f60718293;reboot'", "sh|-c|ACME_KEY='[masked];reboot'"},
        {"sh|-c|echo my password is Fak3-pw1; rm x", "sh|-c|echo my password is [masked]; rm x"},
        {"echo|{\"secret\": \"abc\"}", "echo|{\"secret\": \"[masked]\"}"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(masked(cases[i][0]), cases[i][1]);
}

/* Each has its secret between < and >. */
TEST(a_password_is_masked_after_the_option_that_its_program_has_for_it)
{
    static const char *const cases[] = {
        "mysql|-uapp|-p<hunter2>|db",
        "/usr/bin/mariadb-dump|-Bp<two words;$x>|db",
        "mysqldump|-e|use mysql ; select 1|-p</starts-like-a-path>",
        "sudo|docker|exec|db|mysqladmin|--password=<a>|-p<b>",
        "sh|-c|cd /x && mysql -e 'a; b' -p<hunter2> db; mkdir -pv x",
        "sh|-c|mysql \\\n -p'<p@$$;w>' db\nmkdir -pv x",
        "sh|-c|sshpass -p \"<two words>\" ssh -p22 host",
        "sh|-c|echo 'mysql -p'; rm -rf x; echo 'mysql -p<a>'",
        "sshpass|-P|word|-p<hunter2>|ssh|-p|22|host",
        "env|SSHPASS=<hunter2>|sshpass|-e|ssh|-p22|host",
        "redis-cli|-p|6379|-a|<-hunter2>|ping",
        "curl|-fsSLu|me1:<hunter2>|-U|proxy:</a>|x",
        "curl|-ume:<hunter2>|--proxy-user=a:<b>|--oauth2-bearer|<c>",
        "sh|-c|curl -u 'me:<a&b>' x",
        "|login|-p|<hunter2>",
        "docker|login|-u|me|-p|<hunter2>|example.com",
        "helm|registry|login|-p=<hunter2>",
        "tool|login|-password|<hunter2>",
        "mysql|-p<password>|db",
        "mongosh|-u|me|-p|<hunter2>",
        "sqlcmd|-U|sa|-P|<hunter2>",
        "ldapsearch|-xw|<hunter2>",
        "smbclient|-U|me%<hunter2>|//host/share",
        "7z|x|-p<hunter2>|a.7z",
        "unzip|-P|<hunter2>|a.zip",
        "keytool|-storepass|<hunter2>",
        "openssl|rsa|-passin|pass:<hunter2>",
        "aws|configure|set|aws_secret_access_key|<hunter2>"};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auto_buf struct buf line = {}, expected = {};
        bool inside = false;

        for (const char *at = cases[i]; *at; at++) {
            if (*at == '<' || *at == '>') {
                inside = *at == '<';
                buf_puts(&expected, inside ? MASK : "");
                continue;
            }
            buf_putc(&line, *at);
            buf_put(&expected, at, !inside);
        }
        assert_string_equal(masked(buf_text(&line)), buf_text(&expected));
    }
}

TEST(only_the_very_words_that_had_no_secret_are_spared_a_second_search)
{
    static const char *const lines[][2] = {{"x --passward=abc", "x --passward=abc"},
                                           {"x --password=abc", "x --password=" MASK}};

    for (size_t i = 0; i < 8; i++) {
        const char *const *line = lines[i / 2 % 2];
        auto_buf struct buf out = {};

        assert_int_equal(put_masked_words(&out, line[0], strlen(line[0])), i / 2 % 2);
        assert_string_equal(buf_text(&out), line[1]);
    }
}

TEST(what_only_looks_like_a_credential_is_kept)
{
    static const char *const cases[] = {
        "git|clone|ssh://git@example.com/a",
        "pip|install|sk-learn-contrib-packages-extra",
        "docker|run|-u|1000:1000|x",
        "tool|--token|/run/secrets/token",
        "sh|-c|TOKEN=$(curl x)",
        "grep|password|notes.txt",
        "sh|-c|grep password notes2 && git commit -m 'The token is renewed'",
        "tool|--password|--force",
        "mkdir|-p|mysql",
        "ssh|-p22|host",
        "mysql|-uapp|-P3306|-p|db",
        "sh|-c|mysql -p\"$PASSWORD\" -e x && cp -pr a b",
        "mongosh|-p|--host|db",
        "docker|run|--name|mongo|-p|27017|mongo",
        "docker|run|--network|mysql|-p3306:3306|x",
        "find|/var/lib/mysql|-name|mysql|-print",
        "/bin/login|-p|me",
        "curl|-u|me|https://example.com",
        "openssl|rsa|-passin|file:/run/key",
        "unzip|-p|a.zip"};

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(masked(cases[i]), cases[i]);
}
