#include "tests/kernels/gather_cases.h"

/* clang-format off */
#define PART(width_, dtype_, interp_, ...) \
    {.width = (width_), .dtype = RC_##dtype_, .interp = RC_INTERP_##interp_, .clock = __VA_ARGS__}
#define OUTPUT(dtype_, steps_, hz_, ...) \
    {.dtype = RC_##dtype_, .steps = (steps_), .hz = (hz_), .parts = __VA_ARGS__}
#define KEEP(dtype, width) OUTPUT(dtype, 3, 0, {PART(width, dtype, PREVIOUS, JITTERED)}, .pad_zero = true)
#define FOUR_WAYS(from, width) \
    OUTPUT(FLOAT16, 5, 17, {PART(width, from, LINEAR, JITTERED)}), \
    OUTPUT(BFLOAT16, 5, 17, {PART(width, from, LINEAR, JITTERED)}, .pad_zero = true), \
    OUTPUT(FLOAT32, 5, 17, {PART(width, from, LINEAR, JITTERED)}, .pad_zero = true), \
    OUTPUT(FLOAT64, 5, 17, {PART(width, from, LINEAR, JITTERED)})
#define POSE(to, steps, from, lines, columns) \
    OUTPUT(to, steps, 23, {PART((lines) * (columns), from, LINEAR, WITH_GAPS, .run = (columns)), \
                           PART((lines) * (columns), FLOAT32, LINEAR, JITTERED, .run = (columns))}, \
           .pad_zero = (steps) % 2)
#define POSES(from) \
    POSE(FLOAT64, 16, from, 1, 18), POSE(FLOAT32, 35, from, 1, 23), POSE(FLOAT32, 2, from, 1, 18), \
    POSE(FLOAT64, 1, from, 3, 18), POSE(BFLOAT16, 5, from, 1, 300), POSE(FLOAT16, 3, from, 1, 18)

const gather_case gather_cases[] = {
    {"low-dimensional windows", 96, 32, 200, JITTERED, false, {
        OUTPUT(FLOAT32, 16, 50, {PART(14, FLOAT64, LINEAR, JITTERED)}),
        OUTPUT(FLOAT32, 16, 50, {PART(7, FLOAT32, LINEAR, FIXED_RATE)}, .pad_zero = true),
        OUTPUT(FLOAT32, 16, 0, {PART(3, FLOAT64, NEAREST, WITH_GAPS)}),
        OUTPUT(FLOAT32, 2, 10, {PART(4, FLOAT32, LINEAR, WITH_GAPS)}, .no_mask = true),
        OUTPUT(FLOAT32, 1, 0, {PART(2, FLOAT32, PREVIOUS, ONE_ROW)})}},
    {"steps in rows of a fixed rate", 21, 8, 30, FIXED_RATE, true, {
        OUTPUT(FLOAT32, 10, 0, {PART(8, FLOAT32, LINEAR, FIXED_RATE)}, .pad_zero = true),
        OUTPUT(FLOAT32, 33, 0, {PART(9, FLOAT64, LINEAR, FIXED_RATE)})}},
    {"joined streams", 20, 10, 40, JITTERED, true, {
        OUTPUT(FLOAT32, 12, 25, {PART(3, FLOAT64, LINEAR, JITTERED), PART(4, FLOAT32, LINEAR, WITH_GAPS),
                                 PART(1, BOOL, PREVIOUS, FIXED_RATE), PART(8, FLOAT32, LINEAR, ONE_ROW)},
               .pad_zero = true),
        OUTPUT(FLOAT32, 7, 25, {PART(8, FLOAT32, LINEAR, JITTERED), PART(16, UINT8, LINEAR, WITH_GAPS)})}},
    {"joined along the last axis", 6, 3, 9, JITTERED, false, {
        OUTPUT(UINT8, 2, 0, {PART(60 * 60 * 3, UINT8, NEAREST, JITTERED, .run = 3),
                             PART(60 * 60, UINT8, NEAREST, WITH_GAPS, .run = 1)}, .pad_zero = true),
        OUTPUT(FLOAT32, 3, 9, {PART(5 * 8, FLOAT32, LINEAR, JITTERED, .run = 8),
                               PART(5 * 4, UINT8, LINEAR, WITH_GAPS, .run = 4),
                               PART(5 * 12, FLOAT32, PREVIOUS, WITH_GAPS, .run = 12)}, .pad_zero = true),
        OUTPUT(FLOAT16, 3, 9, {PART(6, FLOAT64, LINEAR, JITTERED, .run = 2),
                               PART(27, INT16, LINEAR, FIXED_RATE, .run = 9)}),
        OUTPUT(INT16, 3, 9, {PART(30, INT16, PREVIOUS, JITTERED, .run = 5)})}},
    {"every type kept", 9, 4, 12, JITTERED, true, {
        KEEP(BOOL, 1), KEEP(INT8, 6), KEEP(UINT8, 32), KEEP(INT16, 3), KEEP(UINT16, 4), KEEP(INT32, 5),
        KEEP(UINT32, 2), KEEP(INT64, 1), KEEP(UINT64, 4), KEEP(FLOAT16, 7), KEEP(BFLOAT16, 8),
        KEEP(FLOAT32, 3), KEEP(FLOAT64, 6)}},
    {"narrow integers to floats", 9, 4, 12, JITTERED, false, {
        FOUR_WAYS(BOOL, 9), FOUR_WAYS(INT8, 11), FOUR_WAYS(UINT8, 12), FOUR_WAYS(INT16, 13),
        FOUR_WAYS(UINT16, 17)}},
    {"wide integers to floats", 9, 4, 12, JITTERED, false, {
        FOUR_WAYS(INT32, 9), FOUR_WAYS(UINT32, 4), FOUR_WAYS(INT64, 5), FOUR_WAYS(UINT64, 8)}},
    {"floats to floats", 24, 8, 12, JITTERED, true, {
        FOUR_WAYS(FLOAT16, 19), FOUR_WAYS(BFLOAT16, 8), FOUR_WAYS(FLOAT32, 12), FOUR_WAYS(FLOAT64, 7),
        FOUR_WAYS(FLOAT32, 3)}},
    {"types that differ between episodes", 30, 15, 25, WITH_GAPS, true, {
        OUTPUT(FLOAT32, 4, 20, {PART(8, FLOAT32, LINEAR, JITTERED, .other_dtype = RC_FLOAT64)}),
        OUTPUT(FLOAT32, 4, 20, {PART(4, FLOAT32, PREVIOUS, JITTERED, .other_dtype = RC_UINT8)},
               .pad_zero = true)}},
    {"small images", 6, 4, 5, JITTERED, false, {
        OUTPUT(UINT8, 2, 0, {PART(84 * 84 * 3, UINT8, NEAREST, JITTERED)}, .pad_zero = true),
        OUTPUT(UINT8, 1, 0, {PART(85 * 85 * 3, UINT8, PREVIOUS, FIXED_RATE)}),
        OUTPUT(FLOAT32, 1, 0, {PART(48 * 48 * 3, UINT8, NEAREST, JITTERED)}),
        OUTPUT(FLOAT32, 2, 7, {PART(2052, FLOAT32, LINEAR, JITTERED), PART(4, FLOAT32, LINEAR, JITTERED)})}},
    {"a large image", 1, 1, 2, FIXED_RATE, false, {
        OUTPUT(UINT8, 1, 0, {PART(480 * 640 * 3, UINT8, NEAREST, FIXED_RATE)})}},
    {"thousands of steps", 3, 2, 3000, JITTERED, false, {
        OUTPUT(FLOAT32, 2501, 31, {PART(3, FLOAT64, LINEAR, WITH_GAPS)}, .pad_zero = true),
        OUTPUT(BFLOAT16, 1000, 0, {PART(2, FLOAT32, LINEAR, JITTERED)})}},
    {"poses and their bases", 12, 5, 30, JITTERED, false, {
        POSES(FLOAT32), POSES(FLOAT64), POSES(FLOAT16), POSE(FLOAT64, 3, FLOAT32, 70, 18)}},
    {"poses that are not finite", 7, 7, 30, FIXED_RATE, true, {POSES(FLOAT32), POSES(FLOAT64)}},
    {"matrices", 40, 9, 60, JITTERED, false, {
        POSE(FLOAT64, 16, FLOAT32, 1, 23), POSE(FLOAT32, 35, FLOAT64, 1, 23), KEEP(FLOAT32, 3),
        POSE(FLOAT64, 5, FLOAT32, 8, 4), POSE(FLOAT32, 4, FLOAT64, 6, 3), KEEP(FLOAT32, 3),
        POSE(FLOAT16, 3, FLOAT16, 2, 40), POSE(FLOAT32, 2, FLOAT32, 100, 23)}},
    {.name = "labels alone", .samples = 70, .batch = 33, .rows = 5},
    {"no samples", 0, 4, 5, FIXED_RATE, false, {KEEP(FLOAT32, 3)}},
};
/* clang-format on */

const size_t gather_case_count = sizeof gather_cases / sizeof *gather_cases;
