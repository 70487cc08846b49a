#include "client/c/report.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/status_table.h"
#include "daemon/commands/terminal.h"
#include "daemon/server/listener.h"
#include "daemon/server/metrics.h"
#include "proto/wire.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char about[] =
    "usage: robocached status [--json | --prometheus] [--endpoint E]\n\n"
    "Shows the clients, throughput, waits, cache and kernel time of your daemons at their default\n"
    "endpoints, or of the one at E. It neither starts a daemon nor keeps one alive.\n\n"
    "Example:\n"
    "  robocached status --json | jq '.daemons[].samples_per_second'\n";

/* A daemon's socket is the one with a lifeline's beside it. A killed daemon has left both. */
static bool find_daemons(rc_builder *builder, rc_names *endpoints, rc_error *error) {
    char folder[RC_FOLDER_SIZE];
    if (!rc_endpoint_folder(folder, error))
        return false;
    DIR *list = opendir(folder);
    if (!list)
        return rc_fail(error, RC_ERROR_CONNECTION, "cannot list %s: %s", folder, strerror(errno));
    for (struct dirent *entry; (entry = readdir(list));) {
        const char *suffix = strrchr(entry->d_name, '.');
        if (!suffix || strcmp(suffix, RC_LIFELINE_SUFFIX) != 0)
            continue;
        const char *endpoint = rc_builder_format(builder, "ipc://%s/%.*s", folder,
                                                 (int)(suffix - entry->d_name), entry->d_name);
        if (rc_listener_find(endpoint, NULL))
            rc_builder_add(builder, endpoints, endpoint);
    }
    closedir(list);
    rc_names_sort(*endpoints);
    return rc_builder_check(builder, error) &&
           (endpoints->count > 0 ||
            rc_fail(error, RC_ERROR_CONNECTION,
                    "no daemon runs in %s; name another with --endpoint", folder));
}

/* Appends its report to `reports`. */
static bool ask(rc_report_request request, const char *endpoint, json_t *reports, rc_error *error) {
    char *text;
    request.endpoint = endpoint;
    if (!rc_fetch_report(&request, &text, error))
        return false;
    json_t *report = json_loads(text, 0, NULL);
    free(text);
    json_int_t version = json_integer_value(json_object_get(report, "version"));
    if (version == RC_REPORT_VERSION)
        return json_array_append_new(reports, report) == 0 || rc_fail_memory(error);
    json_decref(report);
    return rc_fail(error, RC_ERROR_PROTOCOL,
                   "the daemon at %s sent a report of version %lld, but this command reads %d",
                   endpoint, (long long)version, RC_REPORT_VERSION);
}

/* One daemon that hangs does not hide the others. */
static int ask_all(rc_builder *builder, const rc_report_request *request, json_t *reports) {
    const char *endpoint = request->endpoint;
    rc_names endpoints = {0};
    rc_error error;
    if (endpoint)
        rc_builder_add(builder, &endpoints, endpoint);
    if (endpoint ? !rc_listener_find(endpoint, &error) : !find_daemons(builder, &endpoints, &error))
        return rc_say_error(&error);
    int status = RC_EXIT_OK;
    for (size_t i = 0; i < endpoints.count; i++)
        if (!ask(*request, endpoints.names[i], reports, &error))
            status = rc_say_error(&error);
    return status;
}

static void print_json(rc_builder *builder, json_t *reports) {
    json_t *all = json_pack("{si sO}", "version", RC_REPORT_VERSION, "daemons", reports);
    builder->failed |= !all;
    json_dumpf(all, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(all);
}

static void print_tables(rc_builder *builder, const json_t *reports) {
    for (size_t i = 0; i < json_array_size(reports); i++) {
        if (i > 0)
            putchar('\n');
        rc_status_table(builder, stdout, json_array_get(reports, i));
    }
}

int rc_command_status(int argc, char **argv) {
    rc_report_request request = {0};
    double timeout = 5;
    bool json = false, prometheus = false;
    const rc_flag flags[] = {
        {"json", NULL, "print JSON", rc_flag_on, &json},
        {"prometheus", NULL, "print Prometheus metrics", rc_flag_on, &prometheus},
        {"endpoint", "E", "ask the daemon at ipc://PATH or tcp://HOST:PORT", rc_flag_text,
         &request.endpoint},
        {"key", "FILE", "your .key file (default on tcp: RC_KEY)", rc_flag_text, &request.key},
        {"server-key", "FILE", "the daemon's .pub file (default on tcp: RC_SERVER_KEY)",
         rc_flag_text, &request.server_key},
        {"timeout", "SECONDS", "for each daemon's answer (default: 5)", rc_flag_seconds, &timeout},
        {0},
    };
    int status = rc_parse_flags(argc, argv, &(rc_usage){.about = about, .flags = flags});
    if (status != RC_FLAGS_PARSED)
        return status;
    if (json && prometheus)
        return rc_usage_error("give --json or --prometheus, not both");
    request.timeout_ms = (int32_t)fmin(ceil(timeout * 1000), 1e9);
    rc_builder builder = {0};
    json_t *reports = json_array();
    status = ask_all(&builder, &request, reports);
    bool any = json_array_size(reports) > 0;
    if (any && json)
        print_json(&builder, reports);
    else if (any && prometheus)
        rc_metrics_write(stdout, reports);
    else
        print_tables(&builder, reports);
    rc_error error;
    if (!rc_builder_check(&builder, &error))
        status = rc_say_error(&error);
    json_decref(reports);
    rc_arena_free(&builder.arena);
    return status;
}
