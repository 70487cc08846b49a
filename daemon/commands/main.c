#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"

#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"demo", rc_command_demo},
};

int main(int argc, char **argv) {
    if (argc < 2 || argv[1][0] == '-')
        return rc_command_serve(argc, argv);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    return rc_usage_error("there is no command '%s'", argv[1]);
}
