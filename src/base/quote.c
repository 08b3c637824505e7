#include "base/quote.h"

#include "base/text.h"

static const char *escaped(struct arena *arena, const char *string, bool lua)
{
    struct text text = {.arena = arena};
    text_add(&text, "\"");
    while (*string) {
        uint32_t code = next_char(&string);
        if (is_control(code) || code == 0xFEFF || code == 0xFFFE || code == 0xFFFF) {
            text_printf(&text, lua ? "\\u{%X}" : "\\u%04X", code);
            continue;
        }
        text_add(&text, code == '"' || code == '\\' ? "\\" : "");
        text_add_char(&text, code);
    }
    text_add(&text, "\"");
    return text_string(&text);
}

const char *yaml_quoted(struct arena *arena, const char *string)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./()+-* ";
    size_t length = strlen(string);
    bool starts_well = length && !strchr("* ", string[0]) &&
                       (string[0] != '-' || (length > 1 && string[1] != ' ' && string[1] != '-'));
    bool is_plain =
        starts_well && strspn(string, plain) == length && string[length - 1] != ' ' && !loosely_equal(string, "null");
    return is_plain ? string : escaped(arena, string, false);
}

const char *lua_quoted(struct arena *arena, const char *string)
{
    return escaped(arena, string, true);
}

const char *csv_quoted(struct arena *arena, const char *string)
{
    string = printable(arena, string);
    char first = string[strspn(string, " ")];
    bool formula = first && strchr("=+-@", first);
    if (!formula && !strpbrk(string, ",;\""))
        return string;
    struct text text = {.arena = arena};
    text_add(&text, formula ? "\"'" : "\"");
    for (; *string; string++)
        text_add_span(&text, *string == '"' ? "\"\"" : string, *string == '"' ? 2 : 1);
    text_add(&text, "\"");
    return text_string(&text);
}

const char *markdown_quoted(struct arena *arena, const char *string)
{
    struct text text = {.arena = arena};
    const char *start = printable(arena, string);
    for (const char *at = start; *at; at++) {
        /* An underscore between letters never starts emphasis. */
        bool loose_underscore =
            *at == '_' && (at == start || !at[1] || strchr(" _./-", at[-1]) || strchr(" _./-", at[1]));
        text_add(&text, loose_underscore || strchr("\\`*|<>[]&~$#", *at) ? "\\" : "");
        text_add_span(&text, at, 1);
    }
    return text_string(&text);
}
