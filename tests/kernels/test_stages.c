/* Staged outputs on the gather's table of cases. tests/e2e compares their values with SciPy. */
#include "kernels/pick.h"
#include "kernels/rotation.h"
#include "tests/kernels/reference.h"
#include "tests/kernels/scene.h"

#include <string.h>

Test(cpu_kernels, trigonometry_is_as_good_as_the_librarys) {
    uint64_t seed = 1;
    for (int i = 0; i < 200000; i++) {
        double x = random_between(&seed, -1, 1) * pow(10, i % 16 - 12);
        double y = i % 3 ? random_between(&seed, -2, 2) * x : random_between(&seed, -1, 1);
        x = i % 7 ? x : RC_PI / 4 * (i % 33 - 16);
        rc_sincos got = rc_sincos_of(x);
        require(fabsl(got.sin - sinl(x)) < 1e-15 * fmin(1, fabs(x) + 1e-300) &&
                    fabsl(got.cos - cosl(x)) < 1e-15,
                "sine or cosine of %a", x);
        require(fabsl(rc_atan2(y, x) - atan2l(y, x)) <= 1e-15 * fminl(1, fabsl(atan2l(y, x))),
                "arctangent of %a and %a", y, x);
    }
    cr_assert(rc_atan2(0, 0) == 0 && isnan(rc_atan2(NAN, 0)) && isnan(rc_atan2(0, NAN)));
    cr_assert(isnan(rc_sincos_of(INFINITY).sin) && isnan(rc_sincos_of(NAN).cos));
}

typedef struct staged_scene {
    scene *world;
    rc_program programs[MAX_OUTPUTS * EPISODES];
} staged_scene;

/* A program that copies the columns of the output's parts. */
static rc_program plain_program(const scene *world, const rc_output *output) {
    int32_t *columns = host_alloc(MAX_PARTS * sizeof *columns);
    rc_column_op *ops = host_alloc(output->run * sizeof *ops);
    rc_program program = {.ops = ops, .part_columns = columns, .part_count = output->part_count};
    for (int16_t p = 0; p < output->part_count; p++) {
        columns[p] = world->parts[output->first_part + p].run;
        for (int32_t i = 0; i < columns[p]; i++)
            ops[program.op_count++] =
                (rc_column_op){.own = {i, p, RC_KIND_PLAIN}, .column = program.columns++};
    }
    return program;
}

static rc_scale *scales_for(const rc_program *program) {
    rc_scale *scales = host_alloc(rc_program_scale_count(program) * sizeof *scales);
    for (int32_t i = 0; i < rc_program_scale_count(program); i++)
        scales[i] = (rc_scale){0.1 * i, 1.0 / (i + 1), i % 2 ? 1 : INFINITY};
    return scales;
}

/* A position, a rotation, an angle, a discrete column and plain ones, relative to the last part. */
static void add_stages(rc_program *program, int variant, bool backwards) {
    rc_column_op *ops = (rc_column_op *)program->ops;
    int stored = RC_KIND_QUAT_XYZW + variant % 7, written = RC_KIND_QUAT_XYZW + variant / 2 % 7;
    int relative = variant % 4, size = rc_kind_columns(stored);
    bool se3 = relative == RC_RELATIVE_SE3;
    program->op_count = program->columns = 0;
    for (int32_t i = 0; i < program->part_columns[0]; i += i == 3 ? size : 1) {
        uint8_t kind = i == 3 ? stored : i == 3 + size ? RC_KIND_ANGLE : i == 4 + size;
        rc_column_op *op = &ops[program->op_count++];
        *op = (rc_column_op){.own = {i, 0, kind},
                             .base = {i, 0, kind},
                             .column = program->columns,
                             .relative = se3 && i > 3 ? RC_RELATIVE_DELTA : relative,
                             .axis = se3 && i <= 3 ? i : 0,
                             .kind = i == 3 && relative ? written : kind,
                             .computed = relative};
        program->columns += rc_kind_columns(op->kind);
    }
    program->turn_count = se3 ? 4 : 1;
    if (!se3) {
        rc_column_op rotation = ops[3];
        memmove(ops + 1, ops, 3 * sizeof *ops);
        ops[0] = rotation;
    }
    for (int32_t i = program->turn_count, j = program->op_count - 1; backwards && i < j; i++, j--) {
        rc_column_op first = ops[i];
        ops[i] = ops[j];
        ops[j] = first;
    }
    program->scales = variant % 3 ? scales_for(program) : NULL;
}

/* Stages every output but each third, so that plain ones lie between them. With `full`, an output
 * of two parts takes the second as its base, and each episode has other stages. */
static void stage(staged_scene *staged, const gather_case *test, bool full, bool backwards) {
    scene *world = staged->world = scene_make(test);
    rc_recipe *recipe = &world->recipe;
    recipe->programs = staged->programs;
    for (int32_t o = 0; o < recipe->output_count; o++) {
        rc_output *output = &world->outputs[o];
        output->staged = o % 3 != 2;
        output->first_program = recipe->program_count;
        for (int e = 0; output->staged && e < EPISODES; e++) {
            rc_program *program = &staged->programs[recipe->program_count++];
            *program = plain_program(world, output);
            world->tracks[e][output->first_part].program = e;
            if (full)
                add_stages(program, recipe->program_count, backwards);
        }
        if (full && output->staged) {
            output->part_count = output->base_count = 1;
            output->has_delta = true;
        }
    }
}

static void unstage(staged_scene *staged) {
    for (int32_t i = 0; i < staged->world->recipe.program_count; i++) {
        free((void *)staged->programs[i].ops);
        free((void *)staged->programs[i].scales);
        free((void *)staged->programs[i].part_columns);
    }
    scene_free(staged->world);
}

/* Frees both. */
static void require_same(const scene *world, char *got, char *wanted) {
    uint64_t poison[1];
    memset(poison, POISON, sizeof poison);
    for (int32_t i = 0; i < world->test->samples; i++) {
        for (const rc_output *o = world->outputs; o < world->outputs + world->recipe.output_count;
             o++) {
            size_t count = (size_t)o->step_count * o->width, size = rc_dtype_size(o->dtype);
            size_t at = i / world->test->batch * world->slot_bytes + o->offset +
                        i % world->test->batch * count * size;
            for (size_t j = 0; j < count; j++) {
                uint64_t bits = bits_at(got + at, o->dtype, j);
                require(is_same(o->dtype, bits, bits_at(wanted + at, o->dtype, j)) &&
                            (size < 4 || bits != bits_at(poison, o->dtype, 0)),
                        "%s: sample %d, output %d, element %zu", world->test->name, i,
                        (int)(o - world->outputs), j);
            }
            memcpy(got + at, wanted + at, count * size);
        }
    }
    require(memcmp(got, wanted, world->bytes) == 0, "%s: a mask, a label or a stray byte differs",
            world->test->name);
    free(got);
    free(wanted);
}

static void check_plain_programs(device *on) {
    device *cpu = open_cpu();
    for (const gather_case *test = gather_cases; test < gather_cases + gather_case_count; test++) {
        staged_scene staged;
        stage(&staged, test, false, false);
        scene *plain = scene_make(test);
        for (rc_kernel kernel = RC_KERNEL_OPTIMIZED; kernel <= RC_KERNEL_BASELINE; kernel++)
            require_same(plain,
                         scene_gather(staged.world, on, kernel, kernel == RC_KERNEL_BASELINE),
                         scene_gather(plain, cpu, RC_KERNEL_BASELINE, false));
        scene_free(plain);
        unstage(&staged);
    }
    close_device(cpu);
    close_device(on);
}

/* Against the CPU with the column ops in reverse, which keeps it from taking them in vectors. */
static void check_all_stages(device *on) {
    device *cpu = open_cpu();
    int checked = 0;
    for (const gather_case *test = gather_cases; test < gather_cases + gather_case_count; test++) {
        if (strncmp(test->name, "poses", 5) != 0)
            continue;
        staged_scene staged, backwards;
        stage(&staged, test, true, false);
        stage(&backwards, test, true, true);
        require_same(staged.world, scene_gather(staged.world, on, RC_KERNEL_OPTIMIZED, false),
                     scene_gather(backwards.world, cpu, RC_KERNEL_BASELINE, false));
        unstage(&staged);
        unstage(&backwards);
        checked++;
    }
    cr_assert_eq(checked, 2);
    close_device(cpu);
    close_device(on);
}

static void set_element(const rc_track *track, size_t i, double value) {
    size_t size = rc_dtype_size(track->dtype);
    uint64_t bits = encode(track->dtype, value);
    memcpy((char *)track->rows + i * size, &bits, size);
}

/* Puts a true matrix at the start of every `pitch` elements, but zeros in every ninth row. */
static void make_matrices(const rc_track *track, int32_t width, int32_t pitch, int side,
                          uint64_t *seed) {
    for (size_t at = 0; at < (size_t)track->clock.count * width; at += pitch) {
        double turn[3], m[9];
        for (int i = 0; i < 3; i++)
            turn[i] = random_between(seed, 0.5, 1);
        rc_quat_to_matrix(rc_quat_from_rotvec(turn), m);
        for (int i = 0; i < side * side; i++) {
            int row = i / side, column = i % side;
            double value = row == 3 ? column == 3 : column == 3 ? turn[row] : m[3 * row + column];
            set_element(track, at + i, at / width % 9 == 4 ? 0 : value);
        }
        for (int i = 16; at / width % 7 == 3 && i < 20 && i < pitch; i++)
            set_element(track, at + i, 0);
    }
}

/* A matrix with a line for each row; or a pose, a quaternion, an increment, an angle and plain
 * numbers. Unless the pose is relative, the line is a plane of its own. */
static void add_matrix_stages(rc_program *program, int32_t lines, int variant) {
    rc_column_op *ops = (rc_column_op *)program->ops;
    int32_t columns = program->part_columns[0];
    uint8_t relative = columns > 4 ? variant % 4 : 0;
    program->op_count = program->columns = 0;
    program->turn_count = columns > 4 ? 2 : 1;
    for (int32_t i = 0; i < columns; i += rc_kind_columns(ops[program->op_count++].own.kind)) {
        uint8_t kind = columns == 3 ? RC_KIND_MATRIX
                       : i == 0     ? RC_KIND_POSE_MATRIX
                       : i == 16    ? RC_KIND_QUAT
                       : i == 20    ? RC_KIND_INCREMENT
                       : i == 21    ? RC_KIND_ANGLE
                                    : RC_KIND_PLAIN;
        bool rewritten = i == 0 && columns > 4 && variant % 5 == 1;
        rc_column_op *op = &ops[program->op_count];
        *op = (rc_column_op){.own = {i, 0, kind},
                             .base = {i, 0, kind},
                             .column = program->columns,
                             .relative = i == 0 ? relative : i >= 20 && relative,
                             .kind = rewritten ? RC_KIND_ROT6D : kind,
                             .computed = rewritten || (relative && i != 16)};
        program->columns += rc_column_op_columns(program, op);
    }
    if (columns > 4 && !relative) {
        program->plane_lines = 1;
        program->planes = lines;
    }
    program->scales = variant % 3 ? scales_for(program) : NULL;
}

static void stage_matrices(staged_scene *staged, const gather_case *test) {
    stage(staged, test, false, false);
    scene *world = staged->world;
    uint64_t seed = 1;
    for (int32_t o = 0; o < world->recipe.output_count; o++) {
        rc_output *output = &world->outputs[o];
        if (!output->staged)
            continue;
        output->part_count = output->base_count = 1;
        output->has_delta = output->has_spans = true;
        output->hz = o % 2 ? 0 : 6;
        for (int e = 0; e < EPISODES; e++) {
            add_matrix_stages(&staged->programs[output->first_program + e],
                              output->width / output->run, EPISODES * o + e);
            for (int32_t p = output->first_part; p < output->first_part + 2; p++) {
                rc_track *track = &world->tracks[e][p];
                int32_t run = world->parts[p].run;
                make_matrices(track, world->parts[p].width, run > 4 ? run : run * run,
                              run == 3 ? 3 : 4, &seed);
                track->interp = (o + e) % 2 ? RC_INTERP_LINEAR : RC_INTERP_MEAN;
                track->accrues = run > 4;
                track->step = 0.045;
            }
        }
    }
}

static void check_matrices_and_spans(device *on) {
    device *cpu = open_cpu();
    const gather_case *test = gather_cases;
    while (strcmp(test->name, "matrices") != 0)
        test++;
    staged_scene staged;
    stage_matrices(&staged, test);
    for (int host_picks = 0; host_picks < 2; host_picks++)
        require_same(staged.world, scene_gather(staged.world, on, RC_KERNEL_OPTIMIZED, host_picks),
                     scene_gather(staged.world, cpu, RC_KERNEL_BASELINE, false));
    unstage(&staged);
    close_device(cpu);
    close_device(on);
}

Test(cpu_kernels, matrices_and_spans_give_the_same_bytes_whoever_picks) {
    check_matrices_and_spans(open_cpu());
}

Test(cuda_kernels, matrices_and_spans_give_the_cpus_bytes) {
    check_matrices_and_spans(open_gpu());
}

/* All episodes share one program, as in most datasets, and that lets the GPU take whole columns. */
static void normalise(staged_scene *staged, const rc_output *output) {
    rc_program *program = &staged->programs[output->first_program];
    program->scales = scales_for(program);
    for (int e = 0; e < EPISODES; e++) {
        rc_track *tracks = &staged->world->tracks[e][output->first_part];
        tracks->program = 0;
        for (int32_t p = 0; p < output->part_count; p++)
            tracks[p].interp = rc_staged_interp(tracks[p].interp);
    }
}

Test(cuda_kernels, normalised_columns_give_the_cpus_bytes) {
    device *on = open_gpu(), *cpu = open_cpu();
    for (const gather_case *test = gather_cases; test < gather_cases + gather_case_count; test++) {
        staged_scene staged;
        stage(&staged, test, false, false);
        scene *world = staged.world;
        for (int32_t o = 0; o < world->recipe.output_count; o++)
            if (world->outputs[o].staged && rc_dtype_is_float(world->outputs[o].dtype))
                normalise(&staged, &world->outputs[o]);
        require_same(world, scene_gather(world, on, RC_KERNEL_OPTIMIZED, false),
                     scene_gather(world, cpu, RC_KERNEL_BASELINE, false));
        unstage(&staged);
    }
    close_device(cpu);
    close_device(on);
}

Test(cpu_kernels, programs_that_copy_give_a_plain_outputs_bytes) {
    check_plain_programs(open_cpu());
}

Test(cuda_kernels, programs_that_copy_give_a_plain_outputs_bytes) {
    check_plain_programs(open_gpu());
}

Test(cpu_kernels, stages_give_the_same_bytes_in_vectors) {
    check_all_stages(open_cpu());
}

Test(cuda_kernels, stages_give_the_cpus_bytes) {
    check_all_stages(open_gpu());
}
