#include "daemon/survey/init/presets.h"

#include <string.h>

enum { PLAIN, ROBOMIMIC, DIFFUSION_POLICY, ACT, UMI, NAMED_COUNT };

#define ACT_NOTES                                                                                  \
    "ACT normalises qpos and actions, after it has padded with zeros: add `normalize: "            \
    "mean_std`.\n"                                                                                 \
    "It scales images to [0, 1]: add `normalize: unit, axes: chw`."

static const rc_preset presets[] = {
    [PLAIN] = {NULL, "", "steps: {count: 16}",
               .notes = "Any output may take a window, as in `steps: [-1, 0]`, and `normalize`."},
    [ROBOMIMIC] =
        {"robomimic", "steps: {count: 10}", "steps: {count: 10}", .outcomes = true,
         .notes = "As robomimic's SequenceDataset with frame_stack F = 1 and seq_length S = 10.\n"
                  "In general, steps are {start: 1 - F, count: F + S - 1}. Without\n"
                  "pad_frame_stack, anchors take skip_first: F - 1; without pad_seq_length,\n"
                  "skip_last: S - 1. Its pad_mask is the opposite of NAME_is_pad."},
    [DIFFUSION_POLICY] =
        {"diffusion_policy", "steps: [-1, 0]", "steps: {start: -1, count: 16}", .skip_last = 7,
         .notes = "As Diffusion Policy with horizon H = 16, n_obs_steps O = 2 and n_action_steps A "
                  "= 8.\n"
                  "In general, steps start at 1 - O, with count O or H, and skip_last is H - O - A "
                  "+ 1.\n"
                  "It uses no mask. Its model scales positions to [-1, 1] itself, and leaves\n"
                  "quaternions and relative actions as they are. For abs_action, give the actions\n"
                  "`kinds: {\"3:6\": rotvec}`, or with two arms `kinds: {\"3:6\": rotvec, "
                  "\"10:13\": rotvec}`,\n"
                  "and their output `rotation: rot6d`."},
    [ACT] = {"act", "", "steps: {count: 100}, pad: zero",
             .notes =
                 "As ACT on simulated data, with chunk_size 100. On a real robot's, its actions\n"
                 "start one row early: steps: {start: -1, count: 100}.\n" ACT_NOTES},
    [UMI] = {"umi", "steps: [-3, 0]", "steps: {count: 16, stride: 3}", .skip_last = 45,
             .notes =
                 "As UMI with 2 observations, 16 actions and a stride of 3; with action_padding,\n"
                 "drop skip_last. A step before the episode takes its first row, where for images\n"
                 "UMI takes the earliest row on the stride; skip_first: 3 avoids those samples.\n"
                 "For relative poses, declare the rotation in `kinds`, then add\n"
                 "`relative: {to: POSE, mode: se3, columns: COLUMNS}, rotation: rot6d`."},
};

static const rc_preset real_act = {
    "act", "", "steps: {start: -1, count: 100}, pad: zero", .skip_first = 1,
    .notes =
        "As ACT on a real robot's data (the attribute `sim` is not set), with chunk_size 100:\n"
        "actions start one row early. At row 0 ACT starts them at 0, which no window can, so\n"
        "that anchor is skipped.\n" ACT_NOTES};

bool rc_preset_find(const char *name, const rc_preset **preset, rc_error *error) {
    for (*preset = presets; name && ++*preset < presets + NAMED_COUNT;)
        if (strcmp((*preset)->name, name) == 0)
            return true;
    return !name || rc_fail(error, RC_ERROR_USAGE,
                            "there is no preset '%s'; there are robomimic, diffusion_policy, act "
                            "and umi",
                            name);
}

const rc_preset *rc_preset_for(const rc_preset *preset, const rc_collection *collection) {
    bool is_aloha =
        collection->layout.kind == RC_LAYOUT_FILE && strcmp(collection->principal, "action") == 0;
    bool is_real = 2 * (size_t)collection->simulated_files < collection->files.count;
    return preset == &presets[ACT] && is_aloha && is_real ? &real_act : preset;
}
