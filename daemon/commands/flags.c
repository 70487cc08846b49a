#include "daemon/commands/flags.h"

#include "daemon/base/limits.h"
#include "daemon/base/text.h"
#include "daemon/commands/terminal.h"

#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* getopt's own results are characters, so the flags are numbered from beyond those. */
enum { MOST_FLAGS = 32, FIRST_CODE = 256, MOST_COUNT = 4096 };
enum { HELP_COLUMN = 28 };

int rc_usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    rc_say("%s", message);
    fputs("See robocached --help, or robocached COMMAND --help.\n", stderr);
    return RC_EXIT_USAGE;
}

bool rc_flag_on(const char *text, void *target) {
    (void)text;
    *(bool *)target = true;
    return true;
}

bool rc_flag_text(const char *text, void *target) {
    *(const char **)target = text;
    return *text != '\0';
}

static bool parse_number(const char *text, double *number) {
    char *rest;
    *number = strtod(text, &rest);
    return rest != text && !*rest;
}

bool rc_flag_seconds(const char *text, void *target) {
    double *seconds = target;
    return parse_number(text, seconds) && *seconds > 0 && *seconds < 1e9;
}

bool rc_flag_rate(const char *text, void *target) {
    double *hz = target;
    return parse_number(text, hz) && *hz >= RC_MIN_HZ && *hz <= RC_MAX_HZ;
}

bool rc_flag_count(const char *text, void *target) {
    char *rest;
    long count = strtol(text, &rest, 10);
    *(int *)target = (int)count;
    return rest != text && !*rest && count >= 0 && count <= MOST_COUNT;
}

bool rc_flag_positive(const char *text, void *target) {
    return rc_flag_count(text, target) && *(int *)target > 0;
}

rc_flag rc_threads_flag(int *threads) {
    return (rc_flag){"threads", "N", "for all work on the CPU (default: one a core)", rc_flag_count,
                     threads};
}

/* Whoever writes 20 or 20000 has forgotten the unit. */
static bool parse_size(const char *text, void *target) {
    uint64_t least = text[strspn(text, "0123456789.")] ? 1 : 1 << 20;
    return rc_size_parse(text, target) && *(uint64_t *)target >= least;
}

/* Absolute, since a detached daemon leaves its working directory. Otherwise as it was given: specs
 * may name it through the same link. */
static bool parse_folder(const char *text, void *target) {
    static char folder[PATH_MAX];
    struct stat status;
    *(const char **)target = *text == '/' ? text : folder;
    return realpath(text, folder) && stat(folder, &status) == 0 && S_ISDIR(status.st_mode);
}

rc_flag rc_data_root_flag(const char **folder) {
    return (rc_flag){"data-root", "FOLDER", "an existing folder, outside which nothing is read",
                     parse_folder, folder};
}

static bool parse_doubt(const char *text, void *target) {
    for (rc_doubt doubt = 0; rc_doubt_names[doubt]; doubt++)
        if (strcmp(text, rc_doubt_names[doubt]) == 0) {
            *(rc_doubts *)target |= rc_doubt_bit(doubt);
            return true;
        }
    return false;
}

rc_flag rc_accept_flag(rc_doubts *doubts) {
    return (rc_flag){"accept", "KIND", "a doubt that a refusal has named, such as short_stream",
                     parse_doubt, doubts};
}

static bool parse_kernel(const char *text, void *target) {
    return rc_kernel_parse(text, target);
}

const rc_command *rc_command_find(const rc_command *commands, const char *name) {
    for (const rc_command *command = commands; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

static void print_commands(const rc_command *commands) {
    puts("\nCommands:");
    for (const rc_command *command = commands; command->name; command++) {
        int width = printf("  robocached %s %s", command->name, command->operand);
        printf("%*s%s\n", HELP_COLUMN - width, "", command->summary);
    }
}

static void print_help(const rc_usage *usage, const rc_flag *flags, size_t count) {
    fputs(usage->about, stdout);
    if (usage->commands)
        print_commands(usage->commands);
    puts("\nFlags:");
    for (size_t i = 0; i < count; i++) {
        bool is_output = strcmp(flags[i].name, "output") == 0;
        int width = printf("  %s--%s %s", is_output ? "-o, " : "", flags[i].name,
                           flags[i].value ? flags[i].value : "");
        printf("%*s%s\n", HELP_COLUMN - width, "", flags[i].help);
    }
}

static int refuse_unknown(const char *argument, const rc_flag *flags, size_t count) {
    const char *names[MOST_FLAGS];
    for (size_t i = 0; i < count; i++)
        names[i] = flags[i].name;
    const char *name = argument + strspn(argument, "-"),
               *nearest = rc_nearest_word(name, names, count);
    return nearest ? rc_usage_error("there is no flag '%s'; did you mean --%s?", argument, nearest)
                   : rc_usage_error("there is no flag '%s'", argument);
}

/* getopt takes any unique start of a name, which a flag of a later release would make ambiguous. */
static bool is_shortened(const char *argument, const rc_flag *flag) {
    return strcspn(argument + strlen("--"), "=") != strlen(flag->name);
}

static int read_flags(int argc, char **argv, const rc_flag *flags, size_t count, bool *help) {
    struct option options[MOST_FLAGS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        options[i] =
            (struct option){flags[i].name, flags[i].value ? required_argument : no_argument, NULL,
                            FIRST_CODE + (int)i};
    const rc_flag *output = NULL;
    for (size_t i = 0; i < count; i++)
        output = strcmp(flags[i].name, "output") == 0 ? &flags[i] : output;
    for (int code; (code = getopt_long(argc, argv, output ? ":ho:" : ":h", options, NULL)) != -1;) {
        const rc_flag *flag = code >= FIRST_CODE ? &flags[code - FIRST_CODE]
                              : code == 'o'      ? output
                                                 : NULL;
        const char *argument = argv[optind - 1 - (optarg == argv[optind - 1])];
        if (code == 'h')
            *help = true;
        else if (code == ':')
            return rc_usage_error("%s needs a value", argv[optind - 1]);
        else if (!flag && optopt > 0 && optopt < FIRST_CODE)
            return rc_usage_error("there is no flag -%c", optopt);
        else if (!flag && optopt >= FIRST_CODE)
            return rc_usage_error("--%s takes no value", flags[optopt - FIRST_CODE].name);
        else if (!flag || (code >= FIRST_CODE && is_shortened(argument, flag)))
            return refuse_unknown(argument, flag ? flag : flags, flag ? 1 : count);
        else if (!flag->parse(optarg, flag->target))
            return rc_usage_error("'%s' is no %s for --%s: %s", optarg, flag->value, flag->name,
                                  flag->help);
    }
    return RC_FLAGS_PARSED;
}

static int take_operands(int argc, char **argv, rc_usage *usage) {
    usage->operands = argv + optind;
    usage->operand_count = argc - optind;
    int most = usage->operand != NULL;
    if (usage->commands && usage->operand_count > 0 &&
        rc_command_find(usage->commands, *usage->operands))
        return rc_usage_error("write the command '%s' before its flags", *usage->operands);
    if (usage->operand_count > most && !usage->takes_many)
        return rc_usage_error("unexpected argument '%s'", usage->operands[most]);
    if (usage->operand && usage->operand_count == 0)
        return rc_usage_error("%s needs a %s", argv[0], usage->operand);
    return RC_FLAGS_PARSED;
}

static size_t add_flags(rc_flag *flags, size_t count, const rc_flag *more) {
    for (; more && more->name; more++)
        flags[count++] = *more;
    return count;
}

int rc_parse_flags(int argc, char **argv, rc_usage *usage) {
    rc_engine_options unused, *engine = usage->engine ? usage->engine : &unused;
    *engine = (rc_engine_options){.gpu = RC_DEVICE_ANY, .kernel = RC_KERNEL_AUTO};
    bool cpu = false, help = false, version = false;
    const rc_flag of_engine[] = {
        {"gpu", "N",
         usage->prefers_cpu ? "use this GPU (default: the CPU)"
                            : "use this GPU (default: GPU 0, else the CPU)",
         rc_flag_count, &engine->gpu},
        {"cpu", NULL, "use the CPU", rc_flag_on, &cpu},
        {"gpu-memory", "SIZE", "the GPU's budget, such as 512M or 20G (default: up to 8G)",
         parse_size, &engine->gpu_memory},
        {"host-memory", "SIZE", "the host's budget, such as 512M or 20G (default: up to 8G)",
         parse_size, &engine->host_memory},
        rc_data_root_flag(&engine->data_root),
        {"kernel", "NAME", "auto, optimized or baseline (default: auto)", parse_kernel,
         &engine->kernel},
        rc_threads_flag(&engine->threads),
        {0},
    };
    const rc_flag of_all[] = {
        {"version", NULL, "print the version", rc_flag_on, &version},
        {"help", NULL, "print this", rc_flag_on, &help},
        {0},
    };
    rc_flag flags[MOST_FLAGS];
    size_t count = add_flags(flags, 0, usage->flags);
    count = add_flags(flags, add_flags(flags, count, usage->engine ? of_engine : NULL), of_all);

    int status = read_flags(argc, argv, flags, count, &help);
    if (status != RC_FLAGS_PARSED)
        return status;
    if (help)
        print_help(usage, flags, count);
    else if (version)
        puts("robocached " RC_VERSION);
    else if (cpu && engine->gpu != RC_DEVICE_ANY)
        return rc_usage_error("give --gpu or --cpu, not both");
    if (cpu || (usage->prefers_cpu && engine->gpu == RC_DEVICE_ANY))
        engine->gpu = RC_DEVICE_CPU;
    return help || version ? RC_EXIT_OK : take_operands(argc, argv, usage);
}
