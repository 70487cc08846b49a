#include "daemon/commands/flags.h"

#include "daemon/base/text.h"
#include "daemon/commands/commands.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* getopt's own results are characters, so the flags are numbered from beyond those. */
enum { MOST_FLAGS = 32, FIRST_CODE = 256, MOST_COUNT = 4096 };

int rc_usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("robocached: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\nSee robocached --help.\n", stderr);
    va_end(arguments);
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

bool rc_flag_seconds(const char *text, void *target) {
    char *rest;
    double seconds = *(double *)target = strtod(text, &rest);
    return rest != text && !*rest && seconds > 0 && seconds < 1e9;
}

static bool parse_count(const char *text, void *target) {
    char *rest;
    long count = strtol(text, &rest, 10);
    *(int *)target = (int)count;
    return rest != text && !*rest && count >= 0 && count <= MOST_COUNT;
}

static bool parse_size(const char *text, void *target) {
    return rc_size_parse(text, target) && *(uint64_t *)target > 0;
}

static bool parse_kernel(const char *text, void *target) {
    return rc_kernel_parse(text, target);
}

static void print_help(const char *about, const rc_flag *flags, size_t count) {
    printf("%s\nFlags:\n", about);
    for (size_t i = 0; i < count; i++) {
        int width = printf("  --%s %s", flags[i].name, flags[i].value ? flags[i].value : "");
        printf("%*s%s\n", 24 - width, "", flags[i].help);
    }
}

static int refuse_unknown(const char *argument, const rc_flag *flags, size_t count) {
    const char *names[MOST_FLAGS];
    for (size_t i = 0; i < count; i++)
        names[i] = flags[i].name;
    return rc_usage_error("there is no flag '%s'; did you mean --%s?", argument,
                          rc_nearest_word(argument + strspn(argument, "-"), names, count));
}

static int read_flags(int argc, char **argv, const rc_flag *flags, size_t count, bool *help) {
    struct option options[MOST_FLAGS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        options[i] =
            (struct option){flags[i].name, flags[i].value ? required_argument : no_argument, NULL,
                            FIRST_CODE + (int)i};
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        const rc_flag *flag = code >= FIRST_CODE ? &flags[code - FIRST_CODE] : NULL;
        if (code == 'h')
            *help = true;
        else if (code == ':')
            return rc_usage_error("%s needs a value", argv[optind - 1]);
        else if (!flag)
            return refuse_unknown(argv[optind - 1], flags, count);
        else if (!flag->parse(optarg, flag->target))
            return rc_usage_error("'%s' is no %s for --%s: %s", optarg, flag->value, flag->name,
                                  flag->help);
    }
    return optind < argc ? rc_usage_error("unexpected argument '%s'", argv[optind])
                         : RC_FLAGS_PARSED;
}

int rc_parse_flags(int argc, char **argv, const char *about, const rc_flag *own,
                   rc_engine_options *engine) {
    *engine = (rc_engine_options){.gpu = RC_DEVICE_ANY, .kernel = RC_KERNEL_AUTO};
    bool cpu = false, help = false, version = false;
    const rc_flag common[] = {
        {"gpu", "N", "use this GPU (default: GPU 0, else the CPU)", parse_count, &engine->gpu},
        {"cpu", NULL, "use the CPU", rc_flag_on, &cpu},
        {"gpu-memory", "SIZE", "at most this much, such as 512M or 20G (default: 8G)", parse_size,
         &engine->gpu_memory},
        {"host-memory", "SIZE", "the same for the host; on the CPU it holds the cache", parse_size,
         &engine->host_memory},
        {"kernel", "NAME", "auto, optimized or baseline (default: auto)", parse_kernel,
         &engine->kernel},
        {"threads", "N", "for reading and CPU kernels (default: one a core)", parse_count,
         &engine->threads},
        {"version", NULL, "print the version", rc_flag_on, &version},
        {"help", NULL, "print this", rc_flag_on, &help},
    };
    rc_flag flags[MOST_FLAGS];
    size_t count = 0;
    for (; own[count].name; count++)
        flags[count] = own[count];
    memcpy(flags + count, common, sizeof common);
    count += sizeof common / sizeof *common;

    int status = read_flags(argc, argv, flags, count, &help);
    if (status != RC_FLAGS_PARSED)
        return status;
    if (help)
        print_help(about, flags, count);
    else if (version)
        puts("robocached " RC_VERSION);
    else if (cpu && engine->gpu != RC_DEVICE_ANY)
        return rc_usage_error("give --gpu or --cpu, not both");
    if (cpu)
        engine->gpu = RC_DEVICE_CPU;
    return help || version ? RC_EXIT_OK : RC_FLAGS_PARSED;
}
