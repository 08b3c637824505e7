/* The options: one table drives parsing and --help. */
#include "cli/cli.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>

struct flag;
typedef void flag_taker(struct invocation *, const struct flag *, const char *value);

struct flag {
    const char *name;
    char letter;
    const char *value; /* its name in the help; NULL if it takes none */
    bool common;
    flag_taker *take;
    const char *key;         /* of the setting that it gives, or that setting's prefix */
    size_t offset;           /* of the member that it sets */
    const char *description; /* NULL for the formats of the command */
};

#define MEMBER(type) ((type *)((char *)invocation + flag->offset))

static void take_pair(struct invocation *invocation, const struct flag *flag, const char *value)
{
    settings_put(&invocation->arena, MEMBER(setting_array),
                 setting_parse(&invocation->arena, &invocation->fault, flag->key, value));
}

static void take_setting(struct invocation *invocation, const struct flag *flag, const char *value)
{
    settings_put(&invocation->arena, &invocation->request.settings, (struct setting){.key = flag->key, .value = value});
}

static void take_text(struct invocation *invocation, const struct flag *flag, const char *value)
{
    *MEMBER(const char *) = value;
}

static void take_another(struct invocation *invocation, const struct flag *flag, const char *value)
{
    PUSH(&invocation->arena, *MEMBER(string_array), value);
}

static void take_switch(struct invocation *invocation, const struct flag *flag, const char *value)
{
    (void)value;
    *MEMBER(bool) = true;
}

static void take_count(struct invocation *invocation, const struct flag *flag, const char *value)
{
    int64_t count;
    if (!parse_integer(value, &count) || count < 0)
        fail(&invocation->fault, NOWHERE, "--%s takes a whole number, such as 8, 1000 or 4k, not '%s'", flag->name,
             value);
    *MEMBER(int) = (int)MIN(count, INT32_MAX);
}

static const char *one_of(struct arena *arena, const char *const *names, int count)
{
    struct text choices = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_add_item(&choices, i == count - 1 ? " or " : ", ", names[i]);
    return text_string(&choices);
}

static int choose(struct invocation *invocation, const char *option, const char *value, const char *const *names,
                  int count)
{
    for (int i = 0; i < count; i++)
        if (loosely_equal(value, names[i]))
            return i;
    fail(&invocation->fault, NOWHERE, "%s takes %s, not '%s'", option, one_of(&invocation->arena, names, count), value);
}

static void choose_format(struct invocation *invocation, const struct command *command)
{
    const char *option = arena_printf(&invocation->arena, "%s --format", command->name);
    const char *name = equal(invocation->format, "md") ? "markdown" : invocation->format;
    invocation->report.format =
        (enum format)choose(invocation, option, name, format_names, (int)command->last_format + 1);
}

static void take_by(struct invocation *invocation, const struct flag *flag, const char *value)
{
    (void)flag;
    invocation->report.by = (enum rollup)choose(invocation, "--by", value, rollup_names, ROLLUP_COUNT);
}

static void take_sort(struct invocation *invocation, const struct flag *flag, const char *value)
{
    *MEMBER(int) = (int)column_find(&invocation->fault, value);
}

static void take_columns(struct invocation *invocation, const struct flag *flag, const char *value)
{
    string_array names = split_list(&invocation->arena, value, ",");
    (void)flag;
    for (int i = 0; i < names.count; i++)
        PUSH(&invocation->arena, invocation->report.columns, column_find(&invocation->fault, names.at[i]));
}

#define AT(member) offsetof(struct invocation, member)

/* clang-format off */
static const struct flag flags[] = {
    {"dim", 'D', "NAME=EXPR", true, take_pair, "dim.", AT(request.settings), "set a dim"},
    {"shape", 0, "TENSOR=2,3", true, take_pair, "shape.", AT(request.settings), "set an input's or a param's shape"},
    {"dtype", 0, "TYPE", true, take_setting, "dtype", 0, "set the floating-point type"},
    {"preset", 'p', "NAME|FILE.lua", true, take_setting, "preset", 0, "choose cost weights and hardware"},
    {"weight", 'w', "CLASS=N", true, take_pair, "weight.", AT(request.settings), "set one cost weight"},
    {"fusion", 'f', "NAME|FILE.lua", true, take_setting, "fusion", 0, "choose a fusion heuristic"},
    {"set", 's', "KEY=VALUE", true, take_pair, "", AT(request.settings), "set anything in `list settings`"},
    {"lua", 0, "FILE", true, take_another, NULL, AT(request.scripts), "load a script"},
    {"no-config", 0, NULL, true, take_switch, NULL, AT(request.no_config), "skip the scripts in ~/.config/graphcost"},
    {"output", 'o', "FILE", true, take_text, NULL, AT(output), "write to a file; its extension sets the format"},
    {"ascii", 0, NULL, true, take_switch, NULL, AT(report.ascii), "draw with ASCII only"},
    {"format", 0, "FORMAT", false, take_text, NULL, AT(format), NULL},
    {"by", 0, "WHAT", false, take_by, NULL, 0, "add up by node, op, block, group or phase"},
    {"depth", 0, "N", false, take_count, NULL, AT(report.depth), "how deep --by block goes"},
    {"sort", 0, "COLUMN", false, take_sort, NULL, AT(report.sort), "largest first, by one of `list columns`"},
    {"top", 0, "N", false, take_count, NULL, AT(report.top), "only the first N rows"},
    {"unfold", 0, NULL, false, take_switch, NULL, AT(report.unfold), "a row for each repeat"},
    {"columns", 0, "A,B,...", false, take_columns, NULL, 0, "show these, from `list columns`"},
    {"measured", 0, "PROFILE", false, take_text, NULL, AT(request.profile), "join the times of a profile, a trace or a CSV"},
    {"vs", 0, "KEY=VALUE", false, take_pair, "", AT(versus), "a setting of the second side"},
    {"over", 0, "KEY=VALUES", false, take_another, NULL, AT(over), "try each of 1,2,4 or 1..64 or 128..8192:x2"},
    {"figure", 0, "FIGURE", false, take_text, NULL, AT(figure), "the total to chart"},
    {"pareto", 0, "A,B", false, take_text, NULL, AT(pareto), "only the points that no other beats in both totals"},
    {"levers", 0, NULL, false, take_switch, NULL, AT(levers), "each hardware figure and weight, 10% higher"},
    {"max", 0, "FIGURE=LIMIT", false, take_another, NULL, AT(ceilings), "a budget, such as memory=24GB"},
    {"min", 0, "FIGURE=LIMIT", false, take_another, NULL, AT(floors), "a floor, such as mfu=40%"},
    {"baseline", 0, "REPORT.json", false, take_text, NULL, AT(baseline), "an earlier report, so that a limit may be +5%"},
    {"largest", 0, "dim.NAME", false, take_text, NULL, AT(largest), "find the largest value that fits"},
    {"devices", 0, "N", false, take_count, NULL, AT(devices), "how many devices there are"},
    {"global-batch", 0, "N", false, take_count, NULL, AT(global_batch), "sequences in a training step"},
    {"name", 0, "NAME", false, take_text, NULL, AT(name), "the new preset's name"},
    {"keep-rates", 0, NULL, false, take_switch, NULL, AT(keep_rates), "change only the kernels"},
    {"help", 'h', NULL, true, take_switch, NULL, AT(wants_help), "show this help"},
    {"version", 'V', NULL, true, take_switch, NULL, AT(wants_version), "show the version"},
};
/* clang-format on */

enum { FIRST_FLAG = 256, OPERAND_CODE = 1 };

struct help {
    struct arena *arena;
    const struct command *command; /* NULL for the whole program's */
};

static void write_flag(FILE *out, struct arena *arena, const struct flag *flag, const struct command *command)
{
    fprintf(out, "  %s %-24s%s\n", flag->letter ? arena_printf(arena, "-%c,", flag->letter) : "   ",
            arena_printf(arena, "--%s %s", flag->name, flag->value ? flag->value : ""),
            flag->description ? flag->description : one_of(arena, format_names, (int)command->last_format + 1));
}

static void write_flags(FILE *out, struct arena *arena, bool common)
{
    fprintf(out, "\nOptions of %s:\n", common ? "every command" : "some commands");
    for (const struct flag *flag = flags; flag < flags + LENGTH(flags); flag++)
        if (flag->common == common)
            write_flag(out, arena, flag, commands);
}

static void write_command_help(FILE *out, struct arena *arena, const struct command *command)
{
    fprintf(out, "usage: graphcost %s %s [KEY=VALUE...] [OPTIONS]\n\n%c%s.\n\nExample:\n  graphcost %s %s\n",
            command->name, command->operands, toupper((unsigned char)command->description[0]), command->description + 1,
            command->name, command->example);
    fputs(*command->options ? "\nOptions:\n" : "", out);
    for (const struct flag *flag = flags; flag < flags + LENGTH(flags); flag++)
        if (among_words(command->options, flag->name))
            write_flag(out, arena, flag, command);
    write_flags(out, arena, true);
    fputs("\nSee graphcost(1).\n", out);
}

static void write_help(FILE *out, void *context)
{
    const struct help *help = context;
    if (help->command) {
        write_command_help(out, help->arena, help->command);
        return;
    }
    fputs("usage: graphcost [COMMAND] FILE [KEY=VALUE...] [OPTIONS]\n\n"
          "Shows the FLOPs, bytes and latency of each node of a tensor graph. FILE is graph\n"
          "YAML, a scenario, ONNX, a Hugging Face config.json, GGUF, safetensors, a\n"
          "torch.export archive, a PyTorch trace or an EinsumGraph; - reads standard input.\n"
          "KEY=VALUE is a setting, such as seq=8k or preset=h100.\n\nCommands:\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-22s%s\n", arena_printf(help->arena, "%s %s", command->name, command->operands),
                command->description);
    write_flags(out, help->arena, true);
    write_flags(out, help->arena, false);
    fputs("\nSee `graphcost COMMAND --help`, graphcost(1), and the tour in graphcost(7).\n", out);
}

static void write_version(FILE *out, void *context)
{
    (void)context;
    fputs("graphcost " PACKAGE_VERSION "\n", out);
}

static const struct command *find_command(const char *name)
{
    for (const struct command *command = commands; command->name; command++)
        if (equal(command->name, name))
            return command;
    return NULL;
}

_Noreturn static void fail_option(struct invocation *invocation, int code, const char *word)
{
    struct nearest nearest = {.wanted = arena_string(&invocation->arena, word, strcspn(word, "="))};
    if (code == ':')
        fail(&invocation->fault, NOWHERE, "%s needs a value; see graphcost --help", word);
    for (size_t i = 0; after_prefix(word, "--") && i < LENGTH(flags); i++)
        nearest_offer(&nearest, arena_printf(&invocation->arena, "--%s", flags[i].name));
    fail(&invocation->fault, NOWHERE, "unknown option '%s'%s (a setting is KEY=VALUE; --help lists the options)", word,
         nearest_is_close(&nearest) ? nearest_advice(&nearest) : "");
}

static void take_operand(struct invocation *invocation, const char *word)
{
    if (word[0] == '=' || !strchr(word, '=') || file_stamp(word)) {
        PUSH(&invocation->arena, invocation->operands, word);
        return;
    }
    PUSH(&invocation->arena, invocation->bare_settings, word);
    settings_put(&invocation->arena, &invocation->request.settings,
                 setting_parse(&invocation->arena, &invocation->fault, "", word));
}

/* A node's name or a missing file's may hold a =, which shows when the command is an operand short. */
static void take_back_operand(struct invocation *invocation)
{
    const char *word = invocation->bare_settings.at[0];
    settings_remove(&invocation->request.settings, setting_parse(&invocation->arena, &invocation->fault, "", word).key);
    PUSH(&invocation->arena, invocation->operands, word);
}

/* Marks the flags that were given. What follows `run SCRIPT` belongs to the script. */
static void read_words(struct invocation *invocation, int argc, char **argv, bool given[static LENGTH(flags)])
{
    struct option long_options[LENGTH(flags) + 1] = {0};
    struct text letters = {.arena = &invocation->arena};
    string_array *operands = &invocation->operands;
    text_add(&letters, "-:");
    for (size_t i = 0; i < LENGTH(flags); i++) {
        long_options[i] = (struct option){flags[i].name, flags[i].value != NULL, NULL,
                                          flags[i].letter ? flags[i].letter : FIRST_FLAG + (int)i};
        if (flags[i].letter)
            text_printf(&letters, "%c%s", flags[i].letter, flags[i].value ? ":" : "");
    }
    while (operands->count != 2 || !equal(operands->at[0], "run")) {
        int word = optind, code = getopt_long(argc, argv, text_string(&letters), long_options, NULL);
        if (code == -1)
            break;
        if (code == '?' || code == ':')
            fail_option(invocation, code, argv[word]);
        if (code == OPERAND_CODE)
            take_operand(invocation, optarg);
        for (size_t i = 0; i < LENGTH(flags); i++) {
            given[i] |= long_options[i].val == code;
            if (long_options[i].val == code)
                flags[i].take(invocation, &flags[i], optarg);
        }
    }
    for (; optind < argc; optind++)
        PUSH(&invocation->arena, *operands, argv[optind]);
}

static const struct command *choose_command(struct invocation *invocation)
{
    string_array *operands = &invocation->operands;
    if (!operands->count && invocation->bare_settings.count)
        take_back_operand(invocation);
    if (!operands->count)
        fail(&invocation->fault, NOWHERE, "name a file to open, as in `graphcost model.onnx`; see graphcost --help");
    const struct command *command = find_command(operands->at[0]);
    if (command) {
        *operands = (string_array){operands->at + 1, operands->count - 1, operands->count - 1};
    } else if (operands->count > 1 && !file_stamp(operands->at[0])) {
        struct nearest nearest = {.wanted = operands->at[0]};
        for (command = commands; command->name; command++)
            nearest_offer(&nearest, command->name);
        fail(&invocation->fault, NOWHERE, "unknown command '%s'%s", operands->at[0], nearest_advice(&nearest));
    }
    command = command ? command : commands;
    if (operands->count == command->least - 1 && invocation->bare_settings.count)
        take_back_operand(invocation);
    if (operands->count < command->least || operands->count > command->most)
        fail(&invocation->fault, NOWHERE, "usage: graphcost %s %s [OPTIONS]; see graphcost %s --help", command->name,
             command->operands, command->name);
    return command;
}

const struct command *parse_arguments(struct invocation *invocation, int argc, char **argv)
{
    bool given[LENGTH(flags)] = {0};
    read_words(invocation, argc, argv, given);
    const string_array *words = &invocation->operands;
    int helps = words->count && equal(words->at[0], "help");
    if (helps || invocation->wants_help) {
        struct help help = {&invocation->arena, words->count > helps ? find_command(words->at[helps]) : NULL};
        file_write(&invocation->fault, NULL, write_help, &help);
        return NULL;
    }
    if (invocation->wants_version) {
        file_write(&invocation->fault, NULL, write_version, NULL);
        return NULL;
    }
    const struct command *command = choose_command(invocation);
    for (size_t i = 0; i < LENGTH(flags); i++) {
        if (given[i] && !flags[i].common && !among_words(command->options, flags[i].name))
            fail(&invocation->fault, NOWHERE, "%s does not take --%s; see graphcost %s --help", command->name,
                 flags[i].name, command->name);
        invocation->wants_report |= given[i] && among_words("output format by depth top", flags[i].name);
    }
    if (invocation->format)
        choose_format(invocation, command);
    fit_to_output(invocation, command);
    return command;
}
