#include "base/units.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Copies the number without its underscores. strtod alone would also take hex, "inf" and "nan". */
static bool copy_number(const char *at, char digits[static 64], bool *whole, const char **end)
{
    int used = 0;
    bool point = false, exponent = false;
    if (*at == '-' || *at == '+')
        digits[used++] = *at++;
    if (!is_digit(*at) && !(*at == '.' && is_digit(at[1])))
        return false;
    for (; used < 60; at++) {
        if (*at == '_' && is_digit(at[1]))
            continue;
        if (*at == '.' && !point && !exponent && at[1] != '.') {
            point = true;
        } else if ((*at == 'e' || *at == 'E') && !exponent && is_digit(at[1 + (at[1] == '-' || at[1] == '+')])) {
            exponent = true;
            digits[used++] = *at++;
        } else if (!is_digit(*at)) {
            break;
        }
        digits[used++] = *at;
    }
    digits[used] = '\0';
    *whole = !point && !exponent;
    *end = at;
    return used < 60;
}

bool scan_real(const char *string, double *value, const char **end)
{
    char digits[64];
    bool whole;
    if (!copy_number(string, digits, &whole, end))
        return false;
    *value = strtod(digits, NULL);
    return isfinite(*value);
}

bool parse_real(const char *string, double *value)
{
    const char *end;
    return scan_real(string, value, &end) && !*end;
}

bool scan_integer(const char *string, int64_t *value, const char **end)
{
    char digits[64];
    bool whole;
    if (!copy_number(string, digits, &whole, end))
        return false;
    if (whole) {
        errno = 0;
        *value = strtoll(digits, NULL, 10);
        return errno == 0;
    }
    double real = strtod(digits, NULL);
    if (real != floor(real) || fabs(real) >= 0x1p63)
        return false;
    *value = (int64_t)real;
    return true;
}

bool parse_integer(const char *string, int64_t *value)
{
    const char *end;
    return scan_integer(string, value, &end) && !*end;
}

bool scan_size(const char *string, int64_t *value, const char **end)
{
    double real;
    const char *unit;
    if (!scan_real(string, &real, &unit) || !*unit || !strchr("kKM", *unit))
        return scan_integer(string, value, end);
    real *= *unit == 'M' ? 0x1p20 : 0x1p10;
    *end = unit + 1 + (unit[1] == 'i');
    if (real != floor(real) || fabs(real) > 0x1p53)
        return false;
    *value = (int64_t)real;
    return true;
}

static bool may_be_bits(const char *string)
{
    double value;
    const char *unit;
    if (!scan_real(string, &value, &unit))
        return false;
    unit += strspn(unit, " ");
    return *unit && strchr("kKMGTP", *unit) && (equal(unit + 1, "b") || equal(unit + 1, "ib"));
}

void refuse_if_bits(struct fault *fault, struct place place, const char *name, const char *string)
{
    if (may_be_bits(string))
        fail(fault, place, "%s: %s may be bits or bytes; write %.*sB for bytes, or %s/s for bits a second", name,
             string, (int)strlen(string) - 1, string, string);
}

bool parse_quantity(const char *string, double *value, bool *suffixed)
{
    static const char prefixes[] = "kKmMgGtTpP";
    const char *unit;
    if (may_be_bits(string) || !scan_real(string, value, &unit))
        return false;
    unit += strspn(unit, " ");
    *suffixed = *unit != '\0';
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    if (prefix) {
        bool binary = unit[1] == 'i' || unit[1] == 'I';
        int power = (int)(prefix - prefixes) / 2 + 1;
        *value *= pow(binary ? 1024 : 1000, power);
        unit += 1 + binary;
    }
    /* Networks are sold in bits. Without the capital before it, as in gb/s, a b is only hasty typing. */
    bool in_bits = among_words("bit/s bits/s", unit) || equal(unit, "bps") ||
                   (equal(unit, "b/s") && prefix && *prefix >= 'A' && *prefix <= 'Z');
    *value /= in_bits ? 8 : 1;
    return isfinite(*value) && (!*unit || in_bits || among_words("B B/s Bps FLOP FLOPS FLOP/s OPS OP/s", unit));
}

bool is_factor(const char *string)
{
    return *string && strchr("xX*", *string);
}

bool parse_factor(const char *string, double *factor)
{
    return is_factor(string) && parse_real(string + 1, factor);
}

/* Units are kept in nanoseconds, which are all whole, so that 5us as microseconds is exactly 5. */
static bool parse_time(const char *string, double own_ns, double *value)
{
    static const struct {
        const char *names;
        double ns;
    } units[] = {
        {"ns", 1}, {"us \u00b5s \u03bcs", 1e3}, {"ms", 1e6}, {"s sec", 1e9}, {"min", 60e9}, {"h", 3600e9},
    };
    const char *unit;
    if (!scan_real(string, value, &unit))
        return false;
    for (size_t i = 0; *unit && i < LENGTH(units); i++) {
        if (among_words(units[i].names, unit + strspn(unit, " "))) {
            *value = units[i].ns < own_ns ? *value / (own_ns / units[i].ns) : *value * (units[i].ns / own_ns);
            return isfinite(*value);
        }
    }
    return !*unit;
}

bool parse_duration(const char *string, double *ms)
{
    return parse_time(string, 1e6, ms);
}

static bool parse_size(const char *string, double *value)
{
    int64_t size;
    const char *end;
    if (!scan_size(string, &size, &end) || *end)
        return false;
    *value = (double)size;
    return true;
}

/* `own` is the power of 1000 that a bare number is in: -4 for pJ. */
static bool parse_with_prefix(const char *string, const char *symbol, int own, double *value)
{
    static const char *const prefixes[] = {"f", "p", "n", "u", "m", "", "k", "M"};
    const int lowest = -5;
    const char *unit;
    if (!scan_real(string, value, &unit))
        return false;
    for (int i = 0; *unit && i < (int)LENGTH(prefixes); i++) {
        const char *rest = after_prefix(unit + strspn(unit, " "), prefixes[i]);
        if (rest && among_words(symbol, rest)) {
            *value *= pow(1000, lowest + i - own);
            return isfinite(*value);
        }
    }
    return !*unit;
}

bool parse_measure(const char *string, enum measure measure, double *value)
{
    bool suffixed;
    switch (measure) {
    case MEASURE_SECONDS: return parse_time(string, 1e9, value);
    case MEASURE_MS: return parse_time(string, 1e6, value);
    case MEASURE_US: return parse_time(string, 1e3, value);
    case MEASURE_SIZE: return parse_size(string, value);
    case MEASURE_JOULES: return parse_with_prefix(string, "J", 0, value);
    case MEASURE_PJ: return parse_with_prefix(string, "J", -4, value);
    case MEASURE_WATTS: return parse_with_prefix(string, "W", 0, value);
    case MEASURE_AMOUNT:
    case MEASURE_GFLOPS: break;
    }
    if (!parse_quantity(string, value, &suffixed))
        return false;
    if (suffixed && measure == MEASURE_GFLOPS)
        *value /= 1e9;
    return true;
}

const char *measure_examples(enum measure measure)
{
    static const char *const examples[] = {
        [MEASURE_AMOUNT] = "a number such as 2.5, 3.35e12, 80GB or 989T",
        [MEASURE_GFLOPS] = "a rate such as 989T or 989000 (GFLOP/s)",
        [MEASURE_SECONDS] = "a time such as 5us, 5ms or 0.005 (seconds)",
        [MEASURE_MS] = "a time such as 5us, 5ms or 5 (milliseconds)",
        [MEASURE_US] = "a time such as 5us, 5ms or 5 (microseconds)",
        [MEASURE_SIZE] = "a whole number such as 512, or 8k for 8192",
        [MEASURE_JOULES] = "an energy such as 5mJ or 0.005 (joules)",
        [MEASURE_PJ] = "an energy such as 0.2pJ, 200fJ or 0.2 (picojoules)",
        [MEASURE_WATTS] = "a power such as 500mW, 0.5W or 0.5 (watts)",
    };
    return examples[measure];
}

enum measure measure_of_option(const char *name)
{
    static const char *const endings[] = {
        [MEASURE_GFLOPS] = "_gflops", [MEASURE_SECONDS] = "_seconds", [MEASURE_MS] = "_ms", [MEASURE_US] = "_us"};
    for (size_t i = MEASURE_GFLOPS; i < LENGTH(endings); i++)
        if (has_suffix(name, endings[i]))
            return (enum measure)i;
    return MEASURE_AMOUNT;
}

bool parse_switch(const char *string, bool *value)
{
    *value = among_words("true yes on 1", string);
    return *value || among_words("false no off 0", string);
}

static struct label three_digits(double value, const char *prefix, const char *unit)
{
    struct label label;
    const char *space = *prefix || *unit ? " " : "";
    double size = fabs(value);
    if (size >= 1e5 || (size < 0.01 && size > 0))
        snprintf(label.text, sizeof label.text, "%.2g%s%s%s", value, space, prefix, unit);
    else
        snprintf(label.text, sizeof label.text, "%.*f%s%s%s",
                 size >= 99.95   ? 0
                 : size >= 9.995 ? 1
                                 : 2,
                 value, space, prefix, unit);
    return label;
}

struct label format_scaled(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E", "Z", "Y"};
    struct label label = {"?"};
    if (isnan(value))
        return label;
    if (fabs(value) < 1000 && value == floor(value)) {
        snprintf(label.text, sizeof label.text, "%.0f%s%s", value, *unit ? " " : "", unit);
        return label;
    }
    size_t scale = 0;
    for (; fabs(value) >= 999.5 && scale + 1 < LENGTH(prefixes); scale++)
        value /= 1000;
    return three_digits(value, prefixes[scale], unit);
}

static struct label format_ms(double ms)
{
    double size = fabs(ms);
    if (size >= 999.5)
        return three_digits(ms / 1e3, "", "s");
    if (size >= 0.9995)
        return three_digits(ms, "m", "s");
    return size >= 0.9995e-3 ? three_digits(ms * 1e3, "u", "s") : three_digits(ms * 1e6, "n", "s");
}

static struct label format_small_too(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "m", "u", "n", "p"};
    size_t scale = 0;
    for (; fabs(value) < 0.9995 && scale + 1 < LENGTH(prefixes); scale++)
        value *= 1000;
    return scale ? three_digits(value, prefixes[scale], unit) : format_scaled(value, unit);
}

struct label format_unit(double value, enum unit unit)
{
    struct label label = {"0"};
    if (isnan(value))
        return (struct label){"?"};
    if (value == 0)
        return label;
    switch (unit) {
    case UNIT_COUNT: return format_scaled(value, "");
    case UNIT_BYTES: return format_scaled(value, "B");
    case UNIT_MS: return format_ms(value);
    case UNIT_SHARE:
        snprintf(label.text, sizeof label.text, fabs(value) < 1e3 ? "%.1f%%" : "%.2g%%", 100 * value);
        return label;
    case UNIT_RATIO: return three_digits(value, "", "");
    case UNIT_PRICE: snprintf(label.text, sizeof label.text, fabs(value) < 1e3 ? "%#.4g" : "%.0f", value); return label;
    case UNIT_JOULES: return format_small_too(value, "J");
    case UNIT_WATTS: return format_small_too(value, "W");
    case UNIT_PLAIN: break;
    }
    return format_grouped(value);
}

struct label format_change(double value, enum unit unit)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%s%.40s", value > 0 ? "+" : "", format_unit(value, unit).text);
    return label;
}

struct label format_exact(double value)
{
    struct label label;
    if (value == floor(value) && fabs(value) < 1e18) {
        snprintf(label.text, sizeof label.text, "%.0f", value);
        return label;
    }
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(label.text, sizeof label.text, "%.*g", digits, value);
        if (strtod(label.text, NULL) == value)
            break;
    }
    return label;
}

struct label format_grouped(double value)
{
    /* A large mean loses its fraction, or it would take an exponent. */
    value = fabs(value) >= 1e5 ? round(value) : value;
    struct label label = {""}, plain = format_exact(value);
    if (value != floor(value) || fabs(value) >= 1e18) {
        snprintf(label.text, sizeof label.text, "%.6g", value);
        return label;
    }
    size_t left = strlen(plain.text), used = 0;
    for (const char *at = plain.text; *at; at++) {
        label.text[used++] = *at;
        if (--left && left % 3 == 0 && *at != '-')
            label.text[used++] = ',';
    }
    return label;
}
