/* Chooses and launches the teams of an op on rows. Both kinds of team give their kernel:
 *   load()        a segment of `x`, plus `other` if asked. What lies outside the row is a filler.
 *   each_value()  the member's values of that segment, without the fillers unless they do no harm.
 *   store()       those values, times a weight and plus a bias if there are any, to `out`.
 * All threads of a block must make the same calls. */
#pragma once

#include "kernels/cuda/ops/aligned_team.cuh"
#include "kernels/cuda/ops/staged_team.cuh"

constexpr int SMALL_TEAMS_BLOCK = 128, CLUSTERS_BLOCK = 256, WHOLE_BLOCK_SHIFT = 31;
constexpr int SHARED_UNASKED = 32 << 10, MOST_SHARED = 72 << 10;

static inline TeamShape short_shape(int members) {
    if (members > WARP)
        return {threads_for(members, LARGEST_BLOCK), 1, WHOLE_BLOCK_SHIFT, 1, 1};
    int shift = 0;
    while (1 << shift < members)
        shift++;
    return {1 << shift, SMALL_TEAMS_BLOCK >> shift, shift, 1, 1};
}

/* Small blocks let a multiprocessor work on some rows while it waits for others. */
static inline TeamShape long_shape(int64_t members, int most_blocks) {
    int64_t blocks = min(divide_up<int64_t>(members, CLUSTERS_BLOCK), (int64_t)most_blocks);
    int64_t segments = divide_up(members, blocks * LARGEST_BLOCK);
    return {threads_for(divide_up(members, blocks * segments), LARGEST_BLOCK), 1, WHOLE_BLOCK_SHIFT,
            (int)blocks, (int)segments};
}

/* It is the code that counts: a new GPU may be running what was compiled for an old one. */
template <typename Kernel> bool has_clusters(Kernel kernel) {
    cudaFuncAttributes compiled;
    return RC_TOOLKIT_HAS_CLUSTERS &&
           cudaFuncGetAttributes(&compiled, (const void *)kernel) == cudaSuccess &&
           compiled.ptxVersion >= 90;
}

template <typename Own>
cudaError_t launch_team(const rc_cuda_op *call, void (*kernel)(rc_op_job, TeamShape)) {
    const rc_op_job &job = *call->job;
    int64_t members = Own::members_for(job.width);
    bool clusters = Own::LONG && has_clusters(kernel);
    TeamShape shape =
        Own::LONG ? long_shape(members, clusters ? LARGEST_CLUSTER : 1) : short_shape((int)members);
    int bytes = Own::shared_bytes(job, shape);
    /* Always the most that any job needs, since another thread may be about to launch. */
    if (bytes > SHARED_UNASKED)
        if (cudaError_t status = allow_shared(kernel, MOST_SHARED))
            return status;
    cudaLaunchAttribute cluster = {};
    if (clusters) {
        cluster.id = cudaLaunchAttributeClusterDimension;
        cluster.val.clusterDim = {(unsigned)shape.blocks, 1, 1};
    }
    return launch_op(cluster, kernel, divide_up<int64_t>(job.rows, shape.teams) * shape.blocks,
                     shape.teams * shape.size, bytes, call->stream, job, shape);
}

template <typename T> struct Tag { using Type = T; };

/* `kernel_for` takes the Tag of a team, and gives the kernel that uses that team. */
template <typename Choice>
bool launch_teams(const rc_cuda_op *call, Choice kernel_for, rc_error *error) {
    const rc_op_job &job = *call->job;
    auto launch_with = [&](auto tag) {
        return launch_team<typename decltype(tag)::Type>(call, kernel_for(tag));
    };
    cudaError_t status = with_dtype(job.dtype, [&](auto dtype) {
        constexpr rc_dtype Dtype = dtype.value;
        using Aligned = AlignedTeam<Dtype, false>;
        using Small = StagedTeam<Dtype, 7, false>;
        using Medium = StagedTeam<Dtype, 13, false>;
        using Large = StagedTeam<Dtype, 17, false>;
        if (rows_are_aligned(job))
            return job.width <= LARGEST_BLOCK * Aligned::SHARE
                       ? launch_with(Tag<Aligned>())
                       : launch_with(Tag<AlignedTeam<Dtype, true>>());
        if (job.width > LARGEST_BLOCK * Large::SHARE)
            return launch_with(Tag<StagedTeam<Dtype, 17, true>>());
        /* These are bound by instructions: so the fewest members, and then the fewest fillers. */
        int size = short_shape((int)Large::members_for(job.width)).size;
        return job.width <= size * Small::SHARE    ? launch_with(Tag<Small>())
               : job.width <= size * Medium::SHARE ? launch_with(Tag<Medium>())
                                                   : launch_with(Tag<Large>());
    });
    return rc_op_launched(status, error);
}
