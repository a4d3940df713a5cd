/* The only place that chooses a request's catalog, cache mode and endpoint. Pure: no I/O, no
 * allocation, and the results borrow from the arguments. */
#pragma once
#include "core/range.h"
#include "core/settings.h"

enum cache_mode { CACHE_IMMUTABLE, CACHE_CHECKED, CACHE_BYPASS };
extern const char *const CACHE_MODE_NAMES[3];

/* The last three depend on more than the request, so the proxy gives them and decide() does not. */
#define REASONS(X)                                                                               \
    X(WRITE_ONCE, "write-once", "A uniquely named file of one of the catalog's formats.")        \
    X(REUSABLE_NAME, "reusable-name", "A name that a rerun job may write again.")                \
    X(WRITE, "write", "A PUT, POST or DELETE.")                                                  \
    X(LIST, "list", "A listing, or another call on a bucket or the service.")                    \
    X(OTHER_METHOD, "other-method", "A method other than GET, HEAD, PUT, POST and DELETE.")      \
    X(OTHER_BUCKET, "other-bucket", "A bucket that no catalog covers.")                          \
    X(EXISTENCE, "existence-check", "OSS's `?objectMeta`.")                                      \
    X(VERSION, "version", "A `versionId`.")                                                      \
    X(TRANSFORM, "transform", "`x-oss-process`, or a `response-*` override.")                    \
    X(SUBRESOURCE, "subresource", "Any other query, such as `?acl` or `?partNumber`.")           \
    X(MUTABLE_NAME, "mutable-name", "A hint, a numbered or temporary file, or a hidden path.")   \
    X(ALIAS, "alias", "A key with an empty, `.` or `..` segment, which some stores resolve.")    \
    X(DIRECTORY, "directory", "A key that ends with a slash.")                                   \
    X(TABLE_OFF, "table-off", "The table has `cache: false`.")                                   \
    X(HEAD, "head", "A HEAD of a reusable name, or any HEAD with `cache.head: false`.")          \
    X(NO_CACHE, "no-cache", "`Cache-Control: no-cache` or `no-store`.")                          \
    X(RANGE, "range", "Several ranges, a malformed one, or a range on a HEAD.")                  \
    X(CONDITION, "condition", "`If-Range`, a weak ETag, a list of them, or several conditions.") \
    X(CUSTOMER_KEY, "sse-c", "Encrypted with the client's own key.")                             \
    X(HEADER, "header", "A body, or a header that may change the store's answer.")               \
    X(UNKNOWN_KEY, "unknown-key", "Signed with a key that the catalog does not list.")           \
    X(BEING_WRITTEN, "being-written", "A write is in flight, or its outcome is unknown.")        \
    X(UNSTORABLE, "unstorable", "Appendable, a symlink, or without a usable ETag or ranges.")

#define AS_REASON(id, name, help) REASON_##id,
enum reason { REASONS(AS_REASON) REASON_COUNT };
#undef AS_REASON
extern const char *const REASON_NAMES[REASON_COUNT];

struct decision {
    enum table_format format;
    enum file_class class;
    enum cache_mode mode;
    enum reason reason;
    const struct endpoint *endpoint; /* inside the routing */
    struct str database, table;      /* empty outside a table */
    struct range range;              /* this and the rest mean nothing for a bypass */
    bool conditional;
    bool routed_like_get; /* for a HEAD: a GET would go to the same endpoint */
};

/* The catalog that the contract's binding rules give, or NULL. `key_id` may be absent. */
const struct catalog *bind_catalog(const struct settings *settings, struct object_name name,
                                   struct str query, struct str key_id);

/* Reads only the method, query and headers of `request`. */
struct decision decide(const struct settings *settings, const struct catalog *catalog,
                       const struct routing *routing, const struct request *request,
                       struct object_name name);
