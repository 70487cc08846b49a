#include "daemon/base/text.h"

#include <criterion/criterion.h>

Test(text, natural_order_is_total) {
    static const char *const sorted[] = {"",
                                         "a",
                                         "a/b",
                                         "a-b",
                                         "demo_002",
                                         "demo_02",
                                         "demo_2",
                                         "demo_2a",
                                         "demo_9",
                                         "demo_010",
                                         "demo_10",
                                         "demo_99999999999999999999",
                                         "demo_100000000000000000000",
                                         "demo_x"};
    enum { COUNT = sizeof sorted / sizeof *sorted };
    for (int i = 0; i < COUNT; i++) {
        for (int j = 0; j < COUNT; j++) {
            int order = rc_natural_compare(sorted[i], sorted[j]);
            cr_expect((order < 0) == (i < j) && (order > 0) == (i > j), "%s, %s", sorted[i],
                      sorted[j]);
        }
    }
}

Test(text, the_nearest_word_forgives_swaps_case_and_missing_folders) {
    static const char *const words[] = {"hz", "steps", "action", "observations/qpos"};
    cr_expect_str_eq(rc_nearest_word("stpes", words, 4), "steps");
    cr_expect_str_eq(rc_nearest_word("Hz", words, 4), "hz");
    cr_expect_str_eq(rc_nearest_word("actions", words, 4), "action");
    cr_expect_str_eq(rc_nearest_word("qpos", words, 4), "observations/qpos");
    cr_expect_null(rc_nearest_word("x", words, 0));
}

Test(text, a_far_off_word_is_not_offered) {
    static const char *const words[] = {"hz", "x", "time", "data", "streams", "observations/qpos"};
    static const char *const far[] = {"where", "y", "", "fps", "seed", "observations/effort"};
    for (size_t i = 0; i < sizeof far / sizeof *far; i++)
        cr_expect_null(rc_nearest_word(far[i], words, 6), "%s", far[i]);
    cr_expect_str_eq(rc_nearest_word("obs/qpso", words, 6), "observations/qpos");
    cr_expect_str_eq(rc_choices_text(words, 3).text, "hz, x and time");
}

Test(text, only_printable_utf8_is_shown_as_it_is) {
    char shown[64];
    rc_escape_controls("é\n\x1b\xff\xc2\x9b\xe2\x80\xa8\xe2\x82", shown, sizeof shown);
    cr_expect_str_eq(shown, "é\\x0a\\x1b\\xff\\xc2\\x9b\\xe2\\x80\\xa8\\xe2\\x82");
    rc_escape_controls("€€€", shown, 8);
    cr_expect_str_eq(shown, "€€", "a cut leaves whole characters");
}

Test(text, sizes) {
    uint64_t bytes;
    cr_expect(rc_size_parse("4096", &bytes) && bytes == 4096);
    cr_expect(rc_size_parse("512m", &bytes) && bytes == 512U << 20);
    cr_expect(rc_size_parse("1.5 GiB", &bytes) && bytes == 3U << 29);
    cr_expect(rc_size_parse("2GB", &bytes) && bytes == 1U << 31);
    static const char *const wrong[] = {"", "G", "-1", "1e9", "nan", "3X", "1GG", "99999999999T"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        cr_expect_not(rc_size_parse(wrong[i], &bytes), "%s", wrong[i]);
    cr_expect_str_eq(rc_size_text(3U << 29).text, "1.5 GiB");
}
