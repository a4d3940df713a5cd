/* Quantities for people. A result lasts to the end of its expression:
 *
 *     printf("%s\n", human_bytes(size).text);
 */
#pragma once

struct human {
    char text[32];
};

/* "1.5 MiB" */
struct human human_bytes(double bytes);
/* "40 us", "1.5 s", "3 h" */
struct human human_duration(double seconds);
/* "1 object", "2 objects" */
struct human human_objects(double count);
