#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"

#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"demo", rc_command_demo},         {"inspect", rc_command_inspect},
    {"init", rc_command_init},         {"check", rc_command_check},
    {"stats", rc_command_stats},       {"preview", rc_command_preview},
    {"resample", rc_command_resample}, {"status", rc_command_status},
    {"keygen", rc_command_keygen},
};

enum { COUNT = sizeof commands / sizeof *commands };

int main(int argc, char **argv) {
    rc_store_prepare();
    if (argc < 2 || argv[1][0] == '-')
        return rc_command_serve(argc, argv);
    const char *names[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        if (strcmp(argv[1], names[i] = commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    return rc_usage_error("there is no command '%s'; did you mean '%s'?", argv[1],
                          rc_nearest_word(argv[1], names, COUNT));
}
