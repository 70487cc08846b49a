/* As much of Criterion as the threaded parts' tests use. Its own runner maps memory at
 * addresses that ThreadSanitizer has taken, and cannot start there. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

typedef struct bare_suite {
    void (*init)(void), (*fini)(void);
} bare_suite;

/* A file has at most one. */
__attribute__((unused)) static bare_suite own_suite;

void bare_run(const char *name, const bare_suite *suite, void (*test)(void));
void bare_check(bool holds, const char *file, int line);

#define TestSuite(suite, ...) static bare_suite own_suite = {__VA_ARGS__}
#define Test(suite, name, ...)                                                                     \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void run_##name(void) {                                    \
        bare_run(#suite "::" #name, &own_suite, name);                                             \
    }                                                                                              \
    static void name(void)

#define cr_assert(holds, ...) bare_check(holds, __FILE__, __LINE__)
#define cr_assert_fail(...) cr_assert(false)
#define cr_expect(holds, ...) cr_assert(holds)
#define cr_assert_not(value, ...) cr_assert(!(value))
#define cr_assert_null(value, ...) cr_assert(!(value))
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b))
#define cr_assert_neq(a, b, ...) cr_assert((a) != (b))
