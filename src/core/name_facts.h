/* The part of a decision that rests on the object's name alone. Engines read many ranges of a file,
 * and a catalog may have many table rules, so each thread remembers the names that it has met. */
#pragma once
#include "core/settings.h"

struct name_facts {
    struct file_kind kind;
    struct str database, table; /* empty outside a table; they borrow from the arguments */
    bool covered;               /* by the catalog */
    bool has_alias;
    bool table_is_cached;
};

struct name_facts name_facts(const struct catalog *catalog, const struct routing *routing,
                             struct object_name name);
