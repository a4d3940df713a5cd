#include "base/human.h"

#include <math.h>
#include <stdio.h>

#include "base/macros.h"

struct unit {
    double size;
    const char *name;
};

/* In the first of `units` that the value reaches, else the last. */
static struct human in_units(double value, const struct unit *units, size_t count) {
    const struct unit *unit = units;
    while (fabs(value) < unit->size && unit < units + count - 1)
        unit++;
    value /= unit->size;
    struct human human;
    (void)snprintf(human.text, sizeof human.text, fabs(value) < 100 ? "%.3g %s" : "%.0f %s", value,
                   unit->name);
    return human;
}

struct human human_bytes(double bytes) {
    static const struct unit UNITS[] = {
        {0x1p40, "TiB"}, {0x1p30, "GiB"}, {0x1p20, "MiB"}, {0x1p10, "KiB"}, {1, "B"}};
    return in_units(bytes, UNITS, COUNT_OF(UNITS));
}

struct human human_duration(double seconds) {
    static const struct unit UNITS[] = {{86400, "d"}, {3600, "h"},  {60, "min"},
                                        {1, "s"},     {1e-3, "ms"}, {1e-6, "us"}};
    return seconds > 0 ? in_units(seconds, UNITS, COUNT_OF(UNITS)) : (struct human){"0 s"};
}

struct human human_objects(double count) {
    struct human human;
    (void)snprintf(human.text, sizeof human.text, "%.0f object%s", count, count == 1 ? "" : "s");
    return human;
}
