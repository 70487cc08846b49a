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

static const char *grouped(rc_pen *pen, const json_t *object, const char *key) {
    return rc_pen_number(pen, rounded(number(object, key)));
}

static const char *size(rc_pen *pen, const json_t *object, const char *key) {
    return rc_pen_copy(pen, rc_size_text((uint64_t)rounded(number(object, key))).text);
}

static const char *duration(rc_pen *pen, double seconds) {
    return seconds < 1           ? rc_pen_format(pen, "%.1f ms", 1000 * seconds)
           : seconds < 120       ? rc_pen_format(pen, "%.1f s", seconds)
           : seconds < 120 * 60  ? rc_pen_format(pen, "%.0f min", seconds / 60)
           : seconds < 48 * 3600 ? rc_pen_format(pen, "%.1f h", seconds / 3600)
                                 : rc_pen_format(pen, "%.1f days", seconds / 86400);
}

static const char *percent(rc_pen *pen, double part, double whole) {
    return whole > 0 ? rc_pen_format(pen, "%.1f%%", 100 * part / whole) : "-";
}

static const char *hit_share(rc_pen *pen, const json_t *figures) {
    double hits = number(figures, "cache_hits");
    return percent(pen, hits, hits + number(figures, "cache_misses"));
}

/* The whole wait, and the stage that has the most of it. */
static const char *waits(rc_pen *pen, const json_t *figures) {
    const char *stage, *longest = NULL;
    double sum = 0, most = 0;
    json_t *seconds;
    json_object_foreach(json_object_get(figures, "wait_seconds"), stage, seconds) {
        sum += json_number_value(seconds);
        if (json_number_value(seconds) > most) {
            most = json_number_value(seconds);
            longest = stage;
        }
    }
    return longest
               ? rc_pen_format(pen, "%s (%s %.0f%%)", duration(pen, sum), longest, 100 * most / sum)
               : "-";
}

static void add_pair(rc_pen *pen, rc_names *cells, const char *name, const char *value) {
    rc_pen_add(pen, cells, name);
    rc_pen_add(pen, cells, value);
}

static void print_summary(rc_pen *pen, FILE *out, const json_t *report) {
    rc_names cells = {0};
    add_pair(pen, &cells, "clients",
             rc_pen_format(pen, "%s now, %s since the start, %s refused",
                           grouped(pen, report, "clients_connected"),
                           grouped(pen, report, "clients_admitted"),
                           grouped(pen, report, "clients_refused")));
    add_pair(pen, &cells, "samples",
             rc_pen_format(pen, "%s a second, %s in all",
                           grouped(pen, report, "samples_per_second"),
                           grouped(pen, report, "samples")));
    add_pair(pen, &cells, "waited", waits(pen, report));
    const char *memory;
    json_t *limits = json_object_get(report, "memory_limit_bytes"), *limit;
    json_object_foreach(limits, memory, limit) {
        add_pair(pen, &cells, rc_pen_format(pen, "%s memory", memory),
                 rc_pen_format(pen, "%s of cache and %s of buffers, out of %s",
                               size(pen, json_object_get(report, "cache_bytes"), memory),
                               size(pen, json_object_get(report, "buffer_bytes"), memory),
                               size(pen, limits, memory)));
    }
    add_pair(pen, &cells, "cache hits",
             rc_pen_format(pen, "%s, with %s read from files", hit_share(pen, report),
                           size(pen, report, "read_bytes")));
    add_pair(pen, &cells, "kernels",
             rc_pen_format(pen, "%s, writing %.2f GB/s",
                           duration(pen, number(report, "kernel_seconds")),
                           1e-9 * number(report, "kernel_bytes_per_second")));
    rc_pen_table(pen, out, cells, 2);
}

static const char *origin(rc_pen *pen, const json_t *client) {
    const char *place = number(client, "pid") > 0
                            ? rc_pen_format(pen, "pid %.0f", number(client, "pid"))
                            : text(client, "address");
    return rc_pen_join(pen, text(client, "key"), " at ", place);
}

static const char *state(rc_pen *pen, const json_t *client) {
    const json_t *progress = json_object_get(client, "progress");
    if (!json_is_object(progress) || number(progress, "total") <= 0)
        return text(client, "state");
    return rc_pen_format(pen, "%s %s", text(client, "stage"),
                         percent(pen, number(progress, "done"), number(progress, "total")));
}

static void print_clients(rc_pen *pen, FILE *out, const json_t *clients) {
    static const char *const heads[] = {"client",  "from",   "rank",       "state", "samples/s",
                                        "waiting", "waited", "cache hits", "spec"};
    enum { COLUMNS = sizeof heads / sizeof *heads };
    rc_names cells = {0};
    for (size_t column = 0; column < COLUMNS; column++)
        rc_pen_add(pen, &cells, heads[column]);
    for (size_t i = 0; i < json_array_size(clients); i++) {
        const json_t *client = json_array_get(clients, i);
        const char *row[COLUMNS] = {
            rc_pen_format(pen, "%.0f", number(client, "client")),
            origin(pen, client),
            rc_pen_format(pen, "%.0f/%.0f", number(client, "rank"), number(client, "world")),
            state(pen, client),
            grouped(pen, client, "samples_per_second"),
            percent(pen, number(client, "waiting_share"), 1),
            waits(pen, client),
            hit_share(pen, client),
            text(client, "spec"),
        };
        for (size_t column = 0; column < COLUMNS; column++)
            rc_pen_add(pen, &cells, row[column]);
    }
    fputc('\n', out);
    rc_pen_table(pen, out, cells, COLUMNS);
}

void rc_status_table(rc_pen *pen, FILE *out, const json_t *report) {
    rc_pen_line(pen, out, "%s: %s, pid %.0f, up %s", text(report, "endpoint"),
                text(report, "device"), number(report, "pid"),
                duration(pen, number(report, "uptime_seconds")));
    print_summary(pen, out, report);
    const json_t *clients = json_object_get(report, "clients");
    if (json_array_size(clients) > 0)
        print_clients(pen, out, clients);
}
