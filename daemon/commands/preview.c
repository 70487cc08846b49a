#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"

int rc_command_preview(int argc, char **argv) {
    (void)argc;
    return rc_usage_error("this version has no command '%s'", argv[0]);
}
