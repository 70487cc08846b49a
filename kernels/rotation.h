/* Rotations as unit quaternions, and to and from each rc_kind. Numbers that are no rotation, such
 * as a zero quaternion or a mirroring matrix, give NaN. */
#pragma once

#include "kernels/program.h"
#include "kernels/trig.h"

#include <stddef.h>

typedef struct rc_quat {
    double x, y, z, w;
} rc_quat;

RC_SHARED rc_quat rc_quat_of(double x, double y, double z, double w) {
    rc_quat q = {x, y, z, w};
    return q;
}

RC_SHARED rc_quat rc_quat_scaled(rc_quat q, double by) {
    return rc_quat_of(q.x * by, q.y * by, q.z * by, q.w * by);
}

RC_SHARED rc_quat rc_quat_sum(rc_quat a, rc_quat b) {
    return rc_quat_of(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}

RC_SHARED double rc_quat_dot(rc_quat a, rc_quat b) {
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

RC_SHARED rc_quat rc_quat_unit(rc_quat q) {
    double length = sqrt(rc_quat_dot(q, q));
    return rc_quat_scaled(q, length > 0 && isfinite(length) ? 1 / length : NAN);
}

RC_SHARED rc_quat rc_quat_inverse(rc_quat q) {
    return rc_quat_of(-q.x, -q.y, -q.z, q.w);
}

/* `b`, then `a`. Terms that cancel for a rotation and its inverse are paired, so they give 0. */
RC_SHARED rc_quat rc_quat_product(rc_quat a, rc_quat b) {
    return rc_quat_of((a.w * b.x + a.x * b.w) + (a.y * b.z - a.z * b.y),
                      (a.w * b.y + a.y * b.w) + (a.z * b.x - a.x * b.z),
                      (a.w * b.z + a.z * b.w) + (a.x * b.y - a.y * b.x),
                      a.w * b.w - (a.x * b.x + a.y * b.y + a.z * b.z));
}

/* Of q and -q, the one with w > 0; at w = 0, the one whose first other component is positive. */
RC_SHARED rc_quat rc_quat_canonical(rc_quat q) {
    double lead = q.w != 0 ? q.w : q.x != 0 ? q.x : q.y != 0 ? q.y : q.z;
    return lead < 0 ? rc_quat_of(0 - q.x, 0 - q.y, 0 - q.z, 0 - q.w) : q;
}

/* `weight` of the way from `a` to `b` on the shorter arc, with the sign of `a`. */
RC_SHARED rc_quat rc_slerp(rc_quat a, rc_quat b, double weight) {
    rc_quat step = rc_quat_product(rc_quat_inverse(a), b);
    double sine = sqrt(step.x * step.x + step.y * step.y + step.z * step.z);
    rc_sincos part = rc_sincos_of(weight * rc_atan2(sine, fabs(step.w)));
    step = rc_quat_scaled(step, sine == 0 ? 0 : (step.w < 0 ? -part.sin : part.sin) / sine);
    step.w = part.cos;
    return rc_quat_product(a, step);
}

RC_SHARED double rc_dot3(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

RC_SHARED void rc_cross(const double *a, const double *b, double *out) {
    out[0] = a[1] * b[2] - a[2] * b[1];
    out[1] = a[2] * b[0] - a[0] * b[2];
    out[2] = a[0] * b[1] - a[1] * b[0];
}

/* The determinant of a matrix that is scaled to a rotation's norm is 1 for a rotation, and less for
 * any other. At this one, an axis is some 25% longer or shorter than it should be. */
#define RC_LEAST_VOLUME 0.9

/* The nearest rotation to a matrix that is almost a multiple of one: the leading eigenvector of the
 * rows below. The row with the largest diagonal is close, and each round comes closer. */
RC_SHARED rc_quat rc_quat_from_matrix(const double *v) {
    double by = sqrt(3 / (rc_dot3(v, v) + rc_dot3(v + 3, v + 3) + rc_dot3(v + 6, v + 6)));
    double m[9], normal[3];
    for (int i = 0; i < 9; i++)
        m[i] = v[i] * by;
    rc_cross(m, m + 3, normal);
    double volume = rc_dot3(normal, m + 6), trace = m[0] + m[4] + m[8];
    if (!(volume >= RC_LEAST_VOLUME))
        return rc_quat_of(NAN, NAN, NAN, NAN);
    rc_quat x = {1 - trace + 2 * m[0], m[1] + m[3], m[2] + m[6], m[7] - m[5]};
    rc_quat y = {x.y, 1 - trace + 2 * m[4], m[5] + m[7], m[2] - m[6]};
    rc_quat z = {x.z, y.z, 1 - trace + 2 * m[8], m[3] - m[1]}, w = {x.w, y.w, z.w, 1 + trace};
    rc_quat q = w.w >= x.x && w.w >= y.y && w.w >= z.z ? w
                : x.x >= y.y && x.x >= z.z             ? x
                : y.y >= z.z                           ? y
                                                       : z;
    for (int rounds = volume > 1 - 1e-9 ? 2 : 12; rounds > 0; rounds--)
        q = rc_quat_of(rc_quat_dot(x, q), rc_quat_dot(y, q), rc_quat_dot(z, q), rc_quat_dot(w, q));
    return q;
}

/* Gram and Schmidt: the first row keeps its direction, and the second its plane. */
RC_SHARED void rc_complete_rot6d(const double *rows, double *m) {
    rc_cross(rows, rows + 3, m + 6);
    double first = 1 / sqrt(rc_dot3(rows, rows)), third = 1 / sqrt(rc_dot3(m + 6, m + 6));
    for (int i = 0; i < 3; i++) {
        m[i] = rows[i] * first;
        m[6 + i] *= third;
    }
    rc_cross(m + 6, m, m + 3);
}

RC_SHARED void rc_quat_to_matrix(rc_quat q, double *m) {
    m[0] = 1 - 2 * (q.y * q.y + q.z * q.z);
    m[1] = 2 * (q.x * q.y - q.z * q.w);
    m[2] = 2 * (q.x * q.z + q.y * q.w);
    m[3] = 2 * (q.x * q.y + q.z * q.w);
    m[4] = 1 - 2 * (q.x * q.x + q.z * q.z);
    m[5] = 2 * (q.y * q.z - q.x * q.w);
    m[6] = 2 * (q.x * q.z - q.y * q.w);
    m[7] = 2 * (q.y * q.z + q.x * q.w);
    m[8] = 1 - 2 * (q.x * q.x + q.y * q.y);
}

RC_SHARED void rc_quat_turn(rc_quat q, const double *v, double *turned) {
    double m[9];
    rc_quat_to_matrix(q, m);
    for (int i = 0; i < 9; i++)
        turned[i / 3] = (i % 3 ? turned[i / 3] : 0) + v[i % 3] * m[i];
}

RC_SHARED rc_quat rc_quat_from_rotvec(const double *v) {
    double angle = sqrt(rc_dot3(v, v));
    rc_sincos half = rc_sincos_of(angle / 2);
    double by = angle == 0 ? 0.5 : half.sin / angle;
    return rc_quat_of(v[0] * by, v[1] * by, v[2] * by, half.cos);
}

/* At most pi long; or, with the whole turns that bring it there, nearest to `near`. */
RC_SHARED void rc_quat_to_rotvec(rc_quat q, const double *near, double *v) {
    q = rc_quat_canonical(q);
    double axis[3] = {q.x, q.y, q.z}, length = sqrt(rc_dot3(axis, axis));
    double angle = 2 * rc_atan2(length, q.w);
    if (near && length < 1e-12 && rc_dot3(near, near) > RC_PI * RC_PI) {
        /* Whole turns, about an axis that only `near` knows. */
        for (int i = 0; i < 3; i++)
            axis[i] = near[i];
        length = sqrt(rc_dot3(axis, axis));
    }
    if (near && length > 0)
        angle += 2 * RC_PI * rc_nearest_whole((rc_dot3(near, axis) / length - angle) / (2 * RC_PI));
    for (int i = 0; i < 3; i++)
        v[i] = axis[i] * (length == 0 ? 2 : angle / length);
}

/* About the fixed x, y and z axes in that order. `unit` is in radians, here and below. */
RC_SHARED rc_quat rc_quat_from_euler(const double *angles, double unit) {
    rc_sincos x = rc_sincos_of(angles[0] * unit / 2), y = rc_sincos_of(angles[1] * unit / 2),
              z = rc_sincos_of(angles[2] * unit / 2);
    return rc_quat_of(x.sin * y.cos * z.cos - x.cos * y.sin * z.sin,
                      x.cos * y.sin * z.cos + x.sin * y.cos * z.sin,
                      x.cos * y.cos * z.sin - x.sin * y.sin * z.cos,
                      x.cos * y.cos * z.cos + x.sin * y.sin * z.sin);
}

/* The angles within half a turn of 0, the second within a quarter; or those nearest to `near`. At
 * gimbal lock only the sum or the difference of the outer two counts, and the last is 0 or near's.
 */
RC_SHARED void rc_quat_to_euler(rc_quat q, const double *near, double unit, double *angles) {
    const double lock = 1e-7;
    double centre[3];
    for (int i = 0; i < 3; i++)
        centre[i] = near ? near[i] * unit : 0;
    double up[2] = {q.x - q.z, q.w + q.y}, down[2] = {q.x + q.z, q.w - q.y};
    double half_difference = rc_atan2(up[0], up[1]), half_sum = rc_atan2(down[0], down[1]);
    double tilt = 2 * rc_atan2(sqrt(up[0] * up[0] + up[1] * up[1]),
                               sqrt(down[0] * down[0] + down[1] * down[1]));
    if (tilt <= lock)
        half_difference = half_sum - centre[2];
    else if (tilt >= RC_PI - lock)
        half_sum = half_difference + centre[2];
    double first[3] = {half_sum + half_difference, tilt - RC_PI / 2, half_sum - half_difference};
    double second[3] = {first[0] + RC_PI, RC_PI - first[1], first[2] + RC_PI};
    for (int i = 0; i < 3; i++) {
        first[i] = rc_wrap(first[i] - centre[i], 2 * RC_PI);
        second[i] = rc_wrap(second[i] - centre[i], 2 * RC_PI);
    }
    bool other = near && rc_dot3(second, second) < rc_dot3(first, first);
    for (int i = 0; i < 3; i++)
        angles[i] = (centre[i] + (other ? second[i] : first[i])) / unit;
}

RC_SHARED double rc_whole_turn(int kind) {
    return kind == RC_KIND_ANGLE_DEG ? 360 : 2 * RC_PI;
}

RC_SHARED double rc_euler_unit(int kind) {
    return kind == RC_KIND_EULER_XYZ_DEG ? RC_PI / 180 : 1;
}

/* `v` has room for any kind, here and below. */
RC_SHARED rc_quat rc_rotation_decode(int kind, const double *v) {
    double m[9];
    switch (kind) {
    case RC_KIND_QUAT: /* slerp gives the same in any order */
    case RC_KIND_QUAT_XYZW:
        return rc_quat_unit(rc_quat_of(v[0], v[1], v[2], v[3]));
    case RC_KIND_QUAT_WXYZ:
        return rc_quat_unit(rc_quat_of(v[1], v[2], v[3], v[0]));
    case RC_KIND_ROTVEC:
        return rc_quat_from_rotvec(v);
    case RC_KIND_MATRIX:
    case RC_KIND_ROT6D:
        for (int i = 0; i < 9; i++)
            m[i] = v[i];
        if (kind == RC_KIND_ROT6D)
            rc_complete_rot6d(v, m);
        return rc_quat_unit(rc_quat_from_matrix(m));
    default:
        return rc_quat_from_euler(v, rc_euler_unit(kind));
    }
}

/* With the sign or branch of `near`, a rotation of the same kind; without one, in its usual form.
 */
RC_SHARED void rc_rotation_encode(int kind, rc_quat q, const double *near, double *v) {
    if (kind <= RC_KIND_QUAT_WXYZ) {
        bool w_first = kind == RC_KIND_QUAT_WXYZ;
        q = rc_quat_canonical(q);
        q = w_first ? rc_quat_of(q.w, q.x, q.y, q.z) : q;
        if (near && rc_quat_dot(q, rc_quat_of(near[0], near[1], near[2], near[3])) < 0)
            q = rc_quat_scaled(q, -1);
        v[0] = q.x, v[1] = q.y, v[2] = q.z, v[3] = q.w;
    } else if (kind == RC_KIND_ROTVEC) {
        rc_quat_to_rotvec(q, near, v);
    } else if (kind >= RC_KIND_MATRIX) {
        rc_quat_to_matrix(q, v);
    } else {
        rc_quat_to_euler(q, near, rc_euler_unit(kind), v);
    }
}
