/* Works out which object a request names, which catalog it belongs to, and who signed it. */
#pragma once
#include "core/addressing.h"
#include "core/caller.h"
#include "core/refusal.h"
#include "core/sign.h"
#include "reader/reader.h"

/* Holds pointers into itself, so it must not move. It also borrows from the request. */
struct identity {
    enum dialect dialect; /* the client's; set even when the request is refused */
    struct object_name name;
    struct str cache_name; /* "bucket/key" */
    struct caller caller;  /* borrowed: see caller_retain */
    bool unknown_key;      /* unverified: never cached, and forwarded under its own signature */

    struct signature signature; /* `key_id` is absent for unsigned requests */
    struct reading reading;
    struct expected_object expected;
    struct credentials *with_token; /* owned: a listed key that came with a token of its own */
    struct buf resource, decoded;
    char resource_storage[512], decoded_storage[512];
};

/* From a loop's thread. `identity` need not be cleared. Call identity_free whatever the result.
 * `reader`, unless NULL, is told to expect the object while the signature is being checked. */
bool authenticate(struct settings *settings, struct reader *reader, const struct request *request,
                  int64_t now, struct identity *identity, struct refusal *refusal);
void identity_free(struct identity *identity);
