#include "catalog/secrets.h"

#include "base/text.h"

/* How a secret's name ends, in lower case and without - _ and . */
static const char *const name_endings[] = {"password",    "passwd",        "passphrase", "secret",
                                           "token",       "apikey",        "accesskey",  "secretkey",
                                           "privatekey",  "licensekey",    "accountkey", "credential",
                                           "credentials", "authorization", "mysqlpwd"};

/* How the tokens of some services begin. */
static const char token_starts[] =
    "hf_* ghp_* gho_* ghs_* ghu_* github_pat_* glpat-* sk-* xoxb-* xoxp-* nvapi-* AKIA*";
enum { SHORTEST_TOKEN = 20 };

static const char word_ends[] = " \t\n;&|'\"`)},";

static bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
static bool is_joiner(char letter) { return letter == '-' || letter == '_' || letter == '.'; }
static bool is_quote(char letter) { return letter == '"' || letter == '\''; }

static const char *end_of_name(const char *at) {
    while (is_joiner(*at) || is_upper(*at) || (*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9')) at++;
    return at;
}

static bool ends_with(const char *name, const char *end, const char *ending) {
    for (size_t left = strlen(ending); left; left--) {
        do end--;
        while (end >= name && is_joiner(*end));
        if (end < name || (is_upper(*end) ? *end - 'A' + 'a' : *end) != ending[left - 1]) return false;
    }
    return true;
}

static bool names_secret(const char *name, const char *end) {
    for (size_t i = 0; i < sizeof name_endings / sizeof *name_endings; i++)
        if (ends_with(name, end, name_endings[i])) return !text_starts_with(name, "--no-");
    return false;
}

/* A file's name, such as hf_weights_of_last_week, has no capitals or else has a dot. */
static bool is_token(const char *word, const char *end) {
    bool has_upper = false;
    for (const char *at = word; at < end; at++) has_upper |= is_upper(*at);
    return has_upper && end - word >= SHORTEST_TOKEN && !memchr(word, '.', (size_t)(end - word)) &&
           text_is_one_of(word, token_starts);
}

struct span {
    const char *start, *end;
};

static struct span value_at(const char *at, bool takes_whole_argument) {
    static const char *const schemes[] = {"Bearer ", "Basic "};
    if (takes_whole_argument) return (struct span){at, at + strlen(at)};
    if (is_quote(*at)) return (struct span){at + 1, strchrnul(at + 1, *at)};
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        if (text_starts_with(at, schemes[i])) at += strlen(schemes[i]);
    return (struct span){at, at + strcspn(at, word_ends)};
}

/* The password of scheme://user:password@host. */
static struct span in_address(const char *user) {
    const char *host = user + strcspn(user, "/ \t\n'\"");
    const char *at_sign = memrchr(user, '@', (size_t)(host - user));
    const char *colon = at_sign ? memchr(user, ':', (size_t)(at_sign - user)) : NULL;
    return colon ? (struct span){colon + 1, at_sign} : (struct span){0};
}

/* The secret that a word is or announces. `stands_alone` if the word begins an argument that is no script. */
static struct span secret_of(const char *word, const char *end, const char *limit, bool stands_alone) {
    if (is_token(word, end)) return (struct span){word, end};
    if (text_starts_with(end, "://")) return in_address(end + strlen("://"));
    if (!names_secret(word, end)) return (struct span){0};
    const char *sign = end + is_quote(*end);
    if (*sign == '=' || *sign == ':')
        return value_at(sign + 1 + (*sign == ':' ? strspn(sign + 1, " ") : 0), stands_alone);
    const char *next = *end ? end + strspn(end, " \t") : end + 1;
    return *word == '-' && next > end && next < limit && *next != '-' ? value_at(next, !*end)
                                                                      : (struct span){0};
}

static size_t append(char *copy, size_t used, size_t capacity, const char *start, const char *end) {
    size_t length = (size_t)(end - start) < capacity - used ? (size_t)(end - start) : capacity - used;
    memcpy(copy + used, start, length);
    return used + length;
}

size_t secrets_hide(char *copy, size_t capacity, const char *arguments, size_t length) {
    static const char mask[] = "***";
    const char *limit = arguments + length, *copied = arguments;
    size_t used = 0;
    for (const char *at = arguments; at < limit;) {
        const char *end = end_of_name(at);
        bool is_script = at - arguments >= 4 && at[-2] == 'c' &&
                         (at[-3] == '-' || at[-4] == '-'); /* After -c, -ec and the like. */
        struct span secret = end > at ? secret_of(at, end, limit, (at == arguments || !at[-1]) && !is_script)
                                      : (struct span){0};
        at = end > at ? end : at + 1;
        if (secret.start == secret.end) continue;
        used = append(copy, used, capacity, copied, secret.start);
        used = append(copy, used, capacity, mask, mask + strlen(mask));
        at = copied = secret.end;
    }
    return append(copy, used, capacity, copied, limit);
}
