/* What the output's name and the terminal say about how to write. */
#include "cli/cli.h"

#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool can_write(const struct invocation *invocation, const struct command *command, const char *extension)
{
    enum promise promise = path_promise(invocation->output);
    if (promise == PROMISES_BINARY)
        return false;
    if (!command->writes || (*command->writes && among_words(command->writes, extension)))
        return true;
    return promise == PROMISES_NOTHING || (promise == PROMISES_DATA && invocation->format);
}

static void check_output_name(struct invocation *invocation, const struct command *command)
{
    enum format format;
    bool takes_format = among_words(command->options, "format");
    const char *dot = strrchr(path_base(invocation->output), '.');
    if (takes_format && format_of_path(invocation->output, &format) && format <= command->last_format) {
        invocation->report.format = invocation->format ? invocation->report.format : format;
        return;
    }
    if (!dot || can_write(invocation, command, dot + 1))
        return;
    const char *own = command->writes ? command->writes : "txt";
    fail(&invocation->fault, IN_FILE(invocation->output), "%s cannot write a %s file; end the name in %s",
         command->name, dot,
         takes_format ? format_extensions(&invocation->arena, command->last_format)
                      : arena_printf(&invocation->arena, ".%.*s", (int)strcspn(own, " "), own));
}

void fit_to_output(struct invocation *invocation, const struct command *command)
{
    struct winsize size;
    if (invocation->output)
        check_output_name(invocation, command);
    bool generates = !command->writes || among_words(command->writes, "lua") || among_words(command->writes, "yaml");
    require_expendable(&invocation->fault, invocation->output, generates);
    if (output_is_terminal(invocation) && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= 40)
        invocation->report.width = size.ws_col;
    invocation->report.ascii |= !equal(nl_langinfo(CODESET), "UTF-8");
}
