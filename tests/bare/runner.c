#include "tests/bare/criterion/criterion.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 300 };

static int passed, failed;

void bare_check(bool holds, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: the assertion fails\n", file, line);
    _exit(1);
}

void bare_run(const char *name, const bare_suite *suite, void (*test)(void)) {
    pid_t child = fork();
    if (child == 0) {
        alarm(TIMEOUT_SECONDS);
        if (suite->init)
            suite->init();
        test();
        if (suite->fini)
            suite->fini();
        exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    *(status ? &failed : &passed) += 1;
    if (status)
        fprintf(stderr, "FAILED %s\n", name);
}

/* The tests have run by now. */
int main(void) {
    printf("%d passed, %d failed\n", passed, failed);
    return failed > 0 || passed == 0;
}
