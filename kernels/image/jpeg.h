/* JPEG on the host: its extent and size from its markers, and its pixels by libjpeg-turbo.
 *
 * Any thread may call these. They fail with RC_ERROR_DATA and a message that names no location, so
 * the caller puts file, dataset and row in front. */
#pragma once

#include "kernels/image/shape.h"
#include "proto/error.h"

/* For a frame of any codec. */
bool rc_frame_has_shape(const char *codec, rc_frame_shape own, rc_frame_shape wanted,
                        rc_error *error);

/* The length of the JPEG at the start of a padded row, with its end marker. Fails if it is cut. */
bool rc_jpeg_length(const void *bytes, size_t size, size_t *length, rc_error *error);

/* Reads the header only. There are 1 or 3 channels; CMYK and 12-bit JPEGs are refused. */
bool rc_jpeg_measure(const void *bytes, size_t size, rc_frame_shape *shape, rc_error *error);

/* Gives grey or RGB, as any standard decoder does. Fails if the JPEG has another shape, and on
 * damage that libjpeg would only warn of, or overlook. Padding after the JPEG's end is ignored. */
bool rc_jpeg_decode(const void *bytes, size_t size, rc_frame_shape shape, uint8_t *pixels,
                    rc_error *error);

/* The two halves of rc_jpeg_decode, so that the first need not be repeated. A plain JPEG is sound,
 * and of a kind that nvJPEG decodes rightly or refuses. Any other may yet fail in the second. */
bool rc_jpeg_validate(const void *bytes, size_t size, rc_frame_shape shape, bool *plain,
                      rc_error *error);
bool rc_jpeg_decode_validated(const void *bytes, size_t size, rc_frame_shape shape, uint8_t *pixels,
                              rc_error *error);
