#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/codec.h"
#include "base/date.h"
#include "unit.h"

static const struct {
    const char *layout;
    bool (*parse)(struct str text, int64_t *seconds);
    void (*add)(struct buf *out, int64_t seconds);
} DATES[] = {
    {"%a, %d %b %Y %H:%M:%S GMT", date_parse_http, date_add_http},
    {"%Y%m%dT%H%M%SZ", date_parse_compact, date_add_compact},
    {"%Y-%m-%dT%H:%M:%SZ", date_parse_iso, date_add_iso},
};

/* Covers years that are divisible by 100, with and without a leap day. */
START_TEST(every_day_agrees_with_timegm) {
    unsigned seed = 1;
    struct buf text = {0};
    for (int day = 1; day < 210 * 365; day++) {
        struct tm fields = {.tm_year = -5, .tm_mday = day, .tm_sec = rand_r(&seed) % 86400};
        int64_t expected = timegm(&fields), seconds = 0;
        text.n = 0;
        DATES[_i].add(&text, expected);
        struct tm written = {0};
        if (!strptime(buf_cstr(&text), DATES[_i].layout, &written) ||
            timegm(&written) != expected || !DATES[_i].parse(buf_str(&text), &seconds) ||
            seconds != expected)
            ck_abort_msg("%s is %ld, expected %ld", text.p, seconds, expected);
    }
    buf_free(&text);
}
END_TEST

START_TEST(a_date_cut_short_or_run_on_is_refused) {
    struct buf text = {0};
    int64_t seconds;
    DATES[_i].add(&text, 1798868602);
    for (size_t length = 0; length < text.n; length++)
        ck_assert(!DATES[_i].parse(str_take(buf_str(&text), length), &seconds));
    buf_add_char(&text, '0');
    ck_assert(!DATES[_i].parse(buf_str(&text), &seconds));
    buf_free(&text);
}
END_TEST

static const struct {
    bool (*parse)(struct str text, int64_t *seconds);
    const char *text;
    int64_t seconds; /* -1 if refused */
} SPELLINGS[] = {
    {date_parse_http, "Fri, 2 Jan 1970 00:00:01 GMT", 86401},
    {date_parse_http, "Fri, 02 Jan 1970 00:00:01 UTC", 86401},
    {date_parse_http, "Fri, 02 Jan 1970 00:00:01 +0000", 86401},
    {date_parse_http, "Fri, 02 Jan 1970 00:00:01 +0800", -1},
    {date_parse_http, "Fri, 02 Foo 1970 00:00:01 GMT", -1},
    {date_parse_iso, "1970-01-02T00:00:01.999Z", 86401},
    {date_parse_iso, "1970-01-02T00:00:01+00:00", 86401},
    {date_parse_iso, "1970-01-02T00:00:01+08:00", -1},
    {date_parse_compact, "19701301T000000Z", -1},
    {date_parse_compact, "19700001T000000Z", -1},
    {date_parse_compact, "19700100T000000Z", -1},
    {date_parse_compact, "19700132T000000Z", -1},
    {date_parse_compact, "19700101T240000Z", -1},
    {date_parse_compact, "19700101T006000Z", -1},
    {date_parse_compact, "19700101T00000xZ", -1},
};

START_TEST(spellings_of_dates) {
    int64_t seconds;
    bool read = SPELLINGS[_i].parse(str_from(SPELLINGS[_i].text), &seconds);
    ck_assert_int_eq(read ? seconds : -1, SPELLINGS[_i].seconds);
}
END_TEST

static void hex_encode_text(struct buf *out, struct str text) {
    hex_encode(out, text.p, text.n);
}

static void base64_encode_text(struct buf *out, struct str text) {
    base64_encode(out, text.p, text.n);
}

static const struct {
    void (*encode)(struct buf *out, struct str text);
    bool (*decode)(struct buf *out, struct str text);
    const char *sample, *refused[4];
} CODECS[] = {
    {percent_encode_path, percent_decode_path, "a/%20%2B~%FF%25", {"%", "%4", "%g0", "a%0g"}},
    {percent_encode_component,
     percent_decode_query,
     "a%2F%20%2B~%FF%25",
     {"+%", "%+1", "%1+", "%"}},
    {hex_encode_text, hex_decode, "612f202b7eff25", {"0", "abc", "0g", "@0"}},
    {base64_encode_text, base64_decode, "YS8gK37/JQ==", {"YQ", "YQ=", "Y*==", "    YWJj"}},
};

START_TEST(any_bytes_survive_a_codec) {
    unsigned seed = 1;
    for (size_t round = 0; round < 2000; round++) {
        char bytes[200];
        struct str plain = {bytes, round % sizeof bytes};
        for (size_t i = 0; i < plain.n; i++)
            bytes[i] = (char)(rand_r(&seed) >> 8);
        struct buf encoded = {0}, decoded = {0};
        buf_add_char(&encoded, '<');
        buf_add_char(&decoded, '>');
        CODECS[_i].encode(&encoded, plain);
        ck_assert(CODECS[_i].decode(&decoded, str_skip(buf_str(&encoded), 1)) &&
                  decoded.p[0] == '>' && str_eq(str_skip(buf_str(&decoded), 1), plain));
        buf_free(&encoded);
        buf_free(&decoded);
    }
}
END_TEST

START_TEST(codecs_write_the_standard_form_and_refuse_damage) {
    struct buf text = {0};
    CODECS[_i].encode(&text, STR("a/ +~\xff%"));
    assert_str(buf_str(&text), CODECS[_i].sample);
    for (size_t i = 0; i < COUNT_OF(CODECS[_i].refused); i++)
        ck_assert_msg(!CODECS[_i].decode(&text, str_from(CODECS[_i].refused[i])), "took %s",
                      CODECS[_i].refused[i]);
    buf_free(&text);
}
END_TEST

START_TEST(plus_signs_and_markup) {
    struct buf text = {0};
    ck_assert(percent_decode_path(&text, STR("a+%2b%2525 ")));
    ck_assert(percent_decode_query(&text, STR("a+%2b%2525 ")));
    xml_escape(&text, STR("<a>&\x01\xc3\xa9"));
    assert_str(buf_str(&text), "a++%25 a +%25 &lt;a&gt;&amp;?\xc3\xa9");
    buf_free(&text);
}
END_TEST

START_TEST(a_buffer_agrees_with_an_array) {
    unsigned seed = (unsigned)_i;
    static char model[64 * KiB];
    size_t length = 0;
    BUF_ON_STACK(buf, 16);
    for (int step = 0; step < 100; step++) {
        int choice = rand_r(&seed) % 4, width = rand_r(&seed) % (step < 10 ? 6 : 300);
        if (choice == 0) {
            buf_printf(&buf, "%*d", width, step);
            length += (size_t)sprintf(model + length, "%*d", width, step);
        } else if (choice == 1) {
            buf_add_char(&buf, model[length++] = (char)('a' + width % 26));
        } else if (choice == 2) {
            buf_add(&buf, (struct str){"0123456789", (size_t)width % 10});
            length += (size_t)sprintf(model + length, "%.*s", width % 10, "0123456789");
        } else {
            size_t count = MIN((size_t)width, length);
            buf_drop(&buf, count);
            memmove(model, model + count, length -= count);
        }
        ck_assert(str_eq(str_from(buf_cstr(&buf)), (struct str){model, length}));
    }
    buf_free(&buf);
    assert_str(buf_str(&buf), "");
}
END_TEST

START_TEST(numbers_of_every_length_are_written_and_read) {
    uint64_t power = 1, value;
    for (int digits = 0; digits <= 20; digits++, power = digits == 20 ? 0 : power * 10) {
        for (uint64_t number = power - 1; number != power + 1; number++) {
            char expected[24];
            sprintf(expected, "%llu", (unsigned long long)number);
            BUF_ON_STACK(text, 4);
            buf_add_u64(&text, number);
            assert_str(buf_str(&text), expected);
            ck_assert(str_to_u64(buf_str(&text), &value) && value == number);
            buf_free(&text);
        }
    }
    const char *refused[] = {
        "", "-1", "+1", " 1", "1:", "18446744073709551616", "184467440737095516150"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        ck_assert(!str_to_u64(str_from(refused[i]), &value));
}
END_TEST

START_TEST(only_capitals_are_lowered_at_any_length) {
    char text[20], expected[20];
    for (size_t length = 0; length < sizeof text; length++) {
        for (int byte = 0; byte < 256; byte++) {
            memset(text, byte, sizeof text);
            memset(expected, byte, sizeof expected);
            memset(expected, byte >= 'A' && byte <= 'Z' ? byte + 'a' - 'A' : byte, length);
            ascii_lower(text, length);
            ck_assert_mem_eq(text, expected, sizeof text);
        }
    }
}
END_TEST

START_TEST(short_runs_are_copied_and_compared_to_the_byte) {
    char from[40], to[42];
    for (size_t i = 0; i < sizeof from; i++)
        from[i] = (char)('A' + i);
    for (size_t length = 0; length <= sizeof from; length++) {
        memset(to, '.', sizeof to);
        bytes_copy(to + 1, from, length);
        ck_assert(to[0] == '.' && to[length + 1] == '.' && memcmp(to + 1, from, length) == 0);
        for (size_t changed = 0; changed < sizeof to; changed++) {
            to[changed] ^= 1;
            ck_assert(bytes_equal(to + 1, from, length) == (changed == 0 || changed > length));
            to[changed] ^= 1;
        }
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, only_capitals_are_lowered_at_any_length);
    tcase_add_test(tests, short_runs_are_copied_and_compared_to_the_byte);
    tcase_add_loop_test(tests, every_day_agrees_with_timegm, 0, COUNT_OF(DATES));
    tcase_add_loop_test(tests, a_date_cut_short_or_run_on_is_refused, 0, COUNT_OF(DATES));
    tcase_add_loop_test(tests, spellings_of_dates, 0, COUNT_OF(SPELLINGS));
    tcase_add_loop_test(tests, any_bytes_survive_a_codec, 0, COUNT_OF(CODECS));
    tcase_add_loop_test(tests, codecs_write_the_standard_form_and_refuse_damage, 0,
                        COUNT_OF(CODECS));
    tcase_add_test(tests, plus_signs_and_markup);
    tcase_add_loop_test(tests, a_buffer_agrees_with_an_array, 0, 10);
    tcase_add_test(tests, numbers_of_every_length_are_written_and_read);
}
