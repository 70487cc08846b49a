/* Whether an episode's streams fit together. */
#include "daemon/survey/catalog/inspection.h"

#include <stdlib.h>
#include <xxhash.h>

static bool is_stamps(const rc_inspection *inspection) {
    rc_stream_kind kind = inspection->profile.kind;
    return kind == RC_STREAM_CLOCK || kind == RC_STREAM_NANOS;
}

/* For a stream a clock, and for a clock a stream. */
static bool has_partner(rc_inspections inspections, const rc_inspection *inspection) {
    for (const rc_inspection *other = inspections.list;
         other < inspections.list + inspections.count; other++)
        if (is_stamps(other) != is_stamps(inspection) && !other->profile.clock.is_first_column &&
            other->profile.rows == inspection->profile.rows)
            return true;
    return false;
}

void rc_compare_lengths(rc_builder *builder, rc_inspections inspections, int64_t episode,
                        int32_t length, const char *principal) {
    for (rc_inspection *r = inspections.list; r < inspections.list + inspections.count; r++) {
        rc_profile *profile = &r->profile;
        int64_t offset = profile->rows - length;
        profile->lengths = XXH3_64bits_withSeed(&profile->rows, sizeof profile->rows, episode);
        if (profile->outside || r->view.array.is_single || r->is_across)
            continue;
        profile->clocked = has_partner(inspections, r);
        bool near = llabs(offset) <= 1;
        if (near)
            rc_sighting_note(&profile->offsets[offset + 1], rc_inspection_spot(r, -1), 1, 0);
        if (profile->clocked || offset == 0 || (near && !is_stamps(r)))
            continue;
        rc_inspection_note(r, RC_SYMPTOM_LENGTH, -1, 1, 0);
        profile->sightings[RC_SYMPTOM_LENGTH].detail = rc_builder_format(
            builder, "%s where %s has %s", rc_builder_count(builder, profile->rows, "row"),
            principal, rc_builder_number(builder, length));
    }
}
