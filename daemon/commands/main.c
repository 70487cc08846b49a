#include "daemon/base/string_builder.h"
#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/terminal.h"

#include <string.h>

static const char how_to_start[] = "robocached alone, with its flags, runs the daemon";

/* Words that people try, for which the nearest command would be a wrong guess. */
static const struct {
    const char *word, *advice;
} tried[] = {
    {"serve", how_to_start},
    {"start", how_to_start},
    {"run", how_to_start},
    {"daemon", how_to_start},
    {"stop", "kill the pid that robocached status shows"},
    {"help", "write --help"},
    {"version", "write --version"},
};

static int refuse_command(const char *word) {
    for (size_t i = 0; i < sizeof tried / sizeof *tried; i++)
        if (strcmp(word, tried[i].word) == 0)
            return rc_usage_error("there is no command '%s'; %s", word, tried[i].advice);
    if (strpbrk(word, "/."))
        return rc_usage_error("'%s' needs a command before it, such as inspect or check. The "
                              "daemon takes no path: each loader sends it a spec",
                              word);
    const char *names[RC_MOST_COMMANDS];
    size_t count = 0;
    for (; rc_commands[count].name; count++)
        names[count] = rc_commands[count].name;
    const char *nearest = rc_nearest_word(word, names, count);
    return nearest ? rc_usage_error("there is no command '%s'; did you mean '%s'?", word, nearest)
                   : rc_usage_error("there is no command '%s'; there are %s", word,
                                    rc_choices_text(names, count).text);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2 || argv[1][0] == '-')
        return rc_command_serve(argc, argv);
    const rc_command *command = rc_command_find(rc_commands, argv[1]);
    return command ? command->run(argc - 1, argv + 1) : refuse_command(argv[1]);
}

int main(int argc, char **argv) {
    rc_store_prepare();
    int status = dispatch(argc, argv);
    rc_error error;
    return rc_flush_stdout(&error) ? status : rc_say_error(&error);
}
