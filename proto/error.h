/* Inside the project a fallible function returns false and fills the caller's rc_error. */
#pragma once

#include <robocached/status.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `error` may be NULL. The arguments may point into its old message. */
void rc_error_set(rc_error *error, rc_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts a location, such as a file's name, in front of the message. */
void rc_error_prefix(rc_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Macros, so that compilers and analysers see the `false`. */
#define rc_fail(...) (rc_error_set(__VA_ARGS__), false)
#define rc_fail_memory(error) rc_fail(error, RC_ERROR_RESOURCE, "out of host memory")

/* Hands an internal result to a caller of the C API, whose `error` may be NULL. */
static inline rc_status rc_to_status(bool ok, const rc_error *cause, rc_error *error) {
    if (!ok && error)
        *error = *cause;
    return ok ? RC_OK : cause->status;
}

#ifdef __cplusplus
}
#endif
