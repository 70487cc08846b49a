#include "daemon/commands/status_table.h"

#include "daemon/base/text.h"

static double number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

/* Empty where it is null. */
static const char *text(const json_t *object, const char *key) {
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

static int64_t rounded(double value) {
    return value > 0 && value < 0x1p62 ? (int64_t)(value + 0.5) : 0;
}

static const char *grouped(rc_builder *builder, const json_t *object, const char *key) {
    return rc_builder_number(builder, rounded(number(object, key)));
}

static const char *size(rc_builder *builder, const json_t *object, const char *key) {
    return rc_builder_copy(builder, rc_size_text((uint64_t)rounded(number(object, key))).text);
}

static const char *duration(rc_builder *builder, double seconds) {
    return seconds < 1           ? rc_builder_format(builder, "%.1f ms", 1000 * seconds)
           : seconds < 120       ? rc_builder_format(builder, "%.1f s", seconds)
           : seconds < 120 * 60  ? rc_builder_format(builder, "%.0f min", seconds / 60)
           : seconds < 48 * 3600 ? rc_builder_format(builder, "%.1f h", seconds / 3600)
                                 : rc_builder_format(builder, "%.1f days", seconds / 86400);
}

static const char *percent(rc_builder *builder, double part, double whole) {
    return whole > 0 ? rc_builder_format(builder, "%.1f%%", 100 * part / whole) : "-";
}

static const char *hit_share(rc_builder *builder, const json_t *figures) {
    double hits = number(figures, "cache_hits");
    return percent(builder, hits, hits + number(figures, "cache_misses"));
}

/* The whole wait, and the phase that has the most of it. */
static const char *waits(rc_builder *builder, const json_t *figures) {
    const char *phase, *longest = NULL;
    double sum = 0, most = 0;
    json_t *seconds;
    json_object_foreach(json_object_get(figures, "wait_seconds"), phase, seconds) {
        sum += json_number_value(seconds);
        if (json_number_value(seconds) > most) {
            most = json_number_value(seconds);
            longest = phase;
        }
    }
    return longest ? rc_builder_format(builder, "%s (%s %.0f%%)", duration(builder, sum), longest,
                                       100 * most / sum)
                   : "-";
}

static void add_pair(rc_builder *builder, rc_names *cells, const char *name, const char *value) {
    rc_builder_add(builder, cells, name);
    rc_builder_add(builder, cells, value);
}

static void print_summary(rc_builder *builder, FILE *out, const json_t *report) {
    rc_names cells = {0};
    add_pair(builder, &cells, "clients",
             rc_builder_format(builder, "%s now, %s since the start, %s refused",
                               grouped(builder, report, "clients_connected"),
                               grouped(builder, report, "clients_admitted"),
                               grouped(builder, report, "clients_refused")));
    add_pair(builder, &cells, "samples",
             rc_builder_format(builder, "%s a second, %s in all",
                               grouped(builder, report, "samples_per_second"),
                               grouped(builder, report, "samples")));
    add_pair(builder, &cells, "waited", waits(builder, report));
    const char *memory;
    json_t *limits = json_object_get(report, "memory_limit_bytes"), *limit;
    json_object_foreach(limits, memory, limit) {
        add_pair(builder, &cells, rc_builder_format(builder, "%s memory", memory),
                 rc_builder_format(builder, "%s of cache and %s of buffers, out of %s",
                                   size(builder, json_object_get(report, "cache_bytes"), memory),
                                   size(builder, json_object_get(report, "buffer_bytes"), memory),
                                   size(builder, limits, memory)));
    }
    add_pair(builder, &cells, "cache hits",
             rc_builder_format(builder, "%s, with %s read from files", hit_share(builder, report),
                               size(builder, report, "read_bytes")));
    add_pair(builder, &cells, "kernels",
             rc_builder_format(builder, "%s, writing %.2f GB/s",
                               duration(builder, number(report, "kernel_seconds")),
                               1e-9 * number(report, "kernel_bytes_per_second")));
    rc_builder_table(builder, out, cells, 2);
}

static const char *origin(rc_builder *builder, const json_t *client) {
    const char *place = number(client, "pid") > 0
                            ? rc_builder_format(builder, "pid %.0f", number(client, "pid"))
                            : text(client, "address");
    return rc_builder_join(builder, text(client, "key"), " at ", place);
}

static const char *state(rc_builder *builder, const json_t *client) {
    const json_t *progress = json_object_get(client, "progress");
    if (!json_is_object(progress) || number(progress, "total") <= 0)
        return text(client, "state");
    return rc_builder_format(builder, "%s %s", text(client, "stage"),
                             percent(builder, number(progress, "done"), number(progress, "total")));
}

static void print_clients(rc_builder *builder, FILE *out, const json_t *clients) {
    static const char *const heads[] = {"client",  "from",   "rank",       "state", "samples/s",
                                        "waiting", "waited", "cache hits", "spec"};
    enum { COLUMNS = sizeof heads / sizeof *heads };
    rc_names cells = {0};
    for (size_t column = 0; column < COLUMNS; column++)
        rc_builder_add(builder, &cells, heads[column]);
    for (size_t i = 0; i < json_array_size(clients); i++) {
        const json_t *client = json_array_get(clients, i);
        const char *row[COLUMNS] = {
            rc_builder_format(builder, "%.0f", number(client, "client")),
            origin(builder, client),
            rc_builder_format(builder, "%.0f/%.0f", number(client, "rank"),
                              number(client, "world")),
            state(builder, client),
            grouped(builder, client, "samples_per_second"),
            percent(builder, number(client, "waiting_share"), 1),
            waits(builder, client),
            hit_share(builder, client),
            text(client, "spec"),
        };
        for (size_t column = 0; column < COLUMNS; column++)
            rc_builder_add(builder, &cells, row[column]);
    }
    fputc('\n', out);
    rc_builder_table(builder, out, cells, COLUMNS);
}

void rc_status_table(rc_builder *builder, FILE *out, const json_t *report) {
    rc_builder_line(builder, out, "%s: %s, pid %.0f, up %s", text(report, "endpoint"),
                    text(report, "device"), number(report, "pid"),
                    duration(builder, number(report, "uptime_seconds")));
    print_summary(builder, out, report);
    const json_t *clients = json_object_get(report, "clients");
    if (json_array_size(clients) > 0)
        print_clients(builder, out, clients);
}
