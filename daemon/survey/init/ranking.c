#include "daemon/survey/init/ranking.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"

enum { CONSTANT = -2, BOOKKEEPING = -1 };

/* White noise has a quarter of a cycle a row, and motion far less. */
static const double smooth_cycles = 0.15;

/* About the recording, not about the scene. */
static const char bookkeeping_words[] = "confidence confidences intrinsic intrinsics extrinsic "
                                        "extrinsics calibration covariance latency prev";

/* Values and shapes weigh more than names, which tell apart streams that look alike. */
int rc_stream_rank(const rc_profile *stream) {
    if (stream->image)
        return stream->kind != RC_STREAM_NUMBERS;
    if (stream->columns && !stream->changes)
        return CONSTANT;
    if (rc_name_has(stream->path, bookkeeping_words))
        return BOOKKEEPING;
    bool turns = false, switches = false;
    for (size_t i = 0; i < stream->traits.count; i++)
        *(stream->traits.list[i].certainty == RC_ADVISED ? &switches : &turns) = true;
    const char *name = rc_last_part(stream->path);
    bool is_smooth =
        rc_dtype_is_float(stream->row.dtype) && stream->traits.cycles_per_row < smooth_cycles;
    /* A gripper is often one number, and no policy works without it. */
    bool grips =
        rc_name_has(stream->path, "gripper grippers") || (switches && stream->row.elements == 1);
    return 8 * turns + 8 * grips + 3 * (stream->row.elements > 1) + 3 * is_smooth +
           2 * rc_name_has(name, "hand wrist eef ee tcp effector") + rc_name_has(name, "tip");
}
