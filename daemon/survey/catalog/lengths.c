/* Whether an episode's streams fit together. */
#include "daemon/survey/catalog/reading.h"

#include <stdlib.h>
#include <xxhash.h>

static bool is_stamps(const rc_reading *reading) {
    rc_matter matter = reading->profile.matter;
    return matter == RC_MATTER_CLOCK || matter == RC_MATTER_NANOS;
}

/* For a stream a clock, and for a clock a stream. */
static bool has_partner(rc_readings readings, const rc_reading *reading) {
    for (const rc_reading *other = readings.list; other < readings.list + readings.count; other++)
        if (is_stamps(other) != is_stamps(reading) && !other->profile.clock.is_first_column &&
            other->profile.rows == reading->profile.rows)
            return true;
    return false;
}

void rc_compare_lengths(rc_pen *pen, rc_readings readings, int64_t episode, int32_t length,
                        const char *principal) {
    for (rc_reading *r = readings.list; r < readings.list + readings.count; r++) {
        rc_profile *profile = &r->profile;

        int64_t offset = profile->rows - length;
        profile->lengths = XXH3_64bits_withSeed(&profile->rows, sizeof profile->rows, episode);
        if (profile->outside || r->view.array.is_single || r->is_across)
            continue;
        profile->clocked = has_partner(readings, r);
        bool near = llabs(offset) <= 1;
        if (near)
            rc_sighting_note(&profile->offsets[offset + 1], rc_reading_spot(r, -1), 1, 0);
        if (profile->clocked || offset == 0 || (near && !is_stamps(r)))
            continue;
        rc_reading_note(r, RC_SYMPTOM_LENGTH, -1, 1, 0);
        profile->sightings[RC_SYMPTOM_LENGTH].detail =
            rc_pen_format(pen, "%s where %s has %s", rc_pen_count(pen, profile->rows, "row"),
                          principal, rc_pen_number(pen, length));
    }
}
