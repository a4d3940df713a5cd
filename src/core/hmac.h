/* The keyed hashes behind every signature. Each thread remembers the keys it has derived, so a
 * repeated signer costs no derivation, lock or allocation. */
#pragma once
#include <openssl/sha.h>

#include "base/buf.h"
#include "core/credentials.h"

#define EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
enum { SHA256_HEX_LENGTH = 2 * SHA256_DIGEST_LENGTH };

/* An HMAC-SHA256 key with both of its pads already hashed. As secret as the key. */
struct signing_key {
    SHA256_CTX inner, outer;
};

/* The V4 key for `scope`, "date/region/service/terminator"; the terminator tells Amazon's chain
 * from Alibaba's. Valid until this thread's next call. */
const struct signing_key *signing_key_for(const struct credentials *key, struct str scope);

/* Makes `start` the beginning of every text that `key` goes on to sign. */
void signing_key_feed(struct signing_key *key, struct str start);

/* Each appends its result. */
void hmac_sha256_hex(struct buf *out, const struct signing_key *key, struct str text);
void hmac_sha1_base64(struct buf *out, const struct credentials *key, struct str text);
void sha256_hex(struct buf *out, struct str text);

/* Takes the same time wherever they differ. */
bool secrets_equal(struct str a, struct str b);
