/* Works out an output's stages against one item's streams. */
#pragma once

#include "daemon/transforms/plan.h"

bool rc_transform_plan_build(rc_spec_context context, const rc_output_spec *output,
                             const rc_episode *example, rc_transform_plan *plan);

/* The form that interpolates one stream by its kinds, and does nothing else. Its output is staged,
 * with `run` equal to the program's columns. `stream` may have recognised kinds too. */
bool rc_kinds_program(rc_spec_context context, const rc_stream_spec *stream, const rc_row_type *row,
                      rc_program *program);
