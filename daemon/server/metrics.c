#include "daemon/server/metrics.h"

#include "daemon/base/text.h"

#include <string.h>

enum { OF_DAEMON = 1, OF_CLIENT = 2, OF_BOTH = OF_DAEMON | OF_CLIENT, LABEL_BYTES = 4096 };

typedef struct metric {
    const char *name; /* a counter's ends in _total */
    int scopes;
    const char *key;   /* in the report; NULL for a 1 that carries the descriptive labels */
    const char *label; /* if the value is an object, for its keys */
    const char *help;
} metric;

static const metric metrics[] = {
    {"info", OF_BOTH, NULL, NULL, "Always 1; the labels say who this is."},
    {"uptime_seconds", OF_DAEMON, "uptime_seconds", NULL, "Time since the daemon started."},
    {"clients", OF_DAEMON, "clients_connected", NULL, "Loaders that are connected."},
    {"clients_admitted_total", OF_DAEMON, "clients_admitted", NULL, "Loaders that were let in."},
    {"clients_refused_total", OF_DAEMON, "clients_refused", NULL, "Loaders that were turned away."},
    {"memory_limit_bytes", OF_DAEMON, "memory_limit_bytes", "memory", "The budget."},
    {"buffer_bytes", OF_DAEMON, "buffer_bytes", "memory", "Memory in slots and staging."},
    {"cache_bytes", OF_DAEMON, "cache_bytes", "memory", "Memory in cached rows."},
    {"slots", OF_CLIENT, "slots", NULL, "Batches that the loader has room for."},
    {"slots_on_loan", OF_CLIENT, "slots_on_loan", NULL, "Batches sent and not yet returned."},
    {"batches_total", OF_BOTH, "batches", NULL, "Batches sent."},
    {"samples_total", OF_BOTH, "samples", NULL, "Samples sent."},
    {"samples_per_second", OF_BOTH, "samples_per_second", NULL, "Samples taken of late."},
    {"wait_seconds_total", OF_BOTH, "wait_seconds", "stage", "Time that trainers have waited."},
    {"work_seconds_total", OF_BOTH, "work_seconds", "stage", "Time that workers have spent."},
    {"cache_hits_total", OF_BOTH, "cache_hits", NULL, "Rows that came from the cache."},
    {"cache_misses_total", OF_BOTH, "cache_misses", NULL, "Rows that came from the files."},
    {"read_bytes_total", OF_BOTH, "read_bytes", NULL, "Bytes read from files, as inflated."},
    {"uploaded_bytes_total", OF_BOTH, "uploaded_bytes", NULL, "Bytes copied to the device."},
    {"kernel_seconds_total", OF_BOTH, "kernel_seconds", NULL, "Time in kernels."},
    {"kernel_bytes_total", OF_BOTH, "kernel_bytes", NULL, "Bytes that kernels wrote to slots."},
};

static const char *const daemon_labels[] = {"release", "device", "gpu_uuid", "pid", NULL};
static const char *const client_labels[] = {"spec", "pid", "address", "key", "rank", "world", NULL};

static void write_quoted(FILE *out, const char *text) {
    char shown[LABEL_BYTES];
    rc_escape_controls(text, shown, sizeof shown);
    fputc('"', out);
    for (const char *c = shown; *c; c++) {
        if (*c == '"' || *c == '\\')
            fputc('\\', out);
        fputc(*c, out);
    }
    fputc('"', out);
}

static void write_label(FILE *out, const char *before, const char *name, const json_t *value) {
    fprintf(out, "%s%s=", before, name);
    if (json_is_integer(value))
        fprintf(out, "\"%" JSON_INTEGER_FORMAT "\"", json_integer_value(value));
    else
        write_quoted(out, json_is_string(value) ? json_string_value(value) : "");
}

/* `client` and `part` may be NULL. */
static void write_sample(FILE *out, const char *name, const metric *m, const json_t *daemon,
                         const json_t *client, const char *part, double value) {
    fputs(name, out);
    write_label(out, "{", "daemon", json_object_get(daemon, "endpoint"));
    if (client)
        write_label(out, ",", "client", json_object_get(client, "client"));
    for (const char *const *key = client ? client_labels : daemon_labels; !m->key && *key; key++)
        write_label(out, ",", *key, json_object_get(client ? client : daemon, *key));
    if (part) {
        fprintf(out, ",%s=", m->label);
        write_quoted(out, part);
    }
    fprintf(out, "} %s\n", rc_number_text(value).text);
}

static void write_samples(FILE *out, const char *name, const metric *m, const json_t *daemon,
                          const json_t *client) {
    json_t *value = m->key ? json_object_get(client ? client : daemon, m->key) : NULL, *share;
    const char *part;
    if (m->label) {
        json_object_foreach(value, part, share)
            write_sample(out, name, m, daemon, client, part, json_number_value(share));
    } else if (value || !m->key) {
        write_sample(out, name, m, daemon, client, NULL, value ? json_number_value(value) : 1);
    }
}

static void write_family(FILE *out, const metric *m, int scope, const json_t *reports) {
    char name[96];
    snprintf(name, sizeof name, "robocached_%s%s", scope == OF_CLIENT ? "client_" : "", m->name);
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, m->help, name,
            strstr(name, "_total") ? "counter" : "gauge");
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *daemon = json_array_get(reports, i);
        const json_t *clients = json_object_get(daemon, "clients");
        if (scope == OF_DAEMON)
            write_samples(out, name, m, daemon, NULL);
        for (size_t j = 0; scope == OF_CLIENT && j < json_array_size(clients); j++)
            write_samples(out, name, m, daemon, json_array_get(clients, j));
    }
}

void rc_metrics_write(FILE *out, const json_t *reports) {
    for (int scope = OF_DAEMON; scope <= OF_CLIENT; scope++)
        for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++)
            if (metrics[i].scopes & scope)
                write_family(out, &metrics[i], scope, reports);
}
