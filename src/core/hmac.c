#include "core/hmac.h"

#include <openssl/crypto.h>

#include "base/codec.h"

enum { PAD_BYTES = 64, CACHE_SLOTS = 64, MAX_CACHED_SCOPE = 96 };

struct pads {
    unsigned char inner[PAD_BYTES], outer[PAD_BYTES];
};

typedef unsigned char *digest_fn(const unsigned char *bytes, size_t length, unsigned char *digest);

static void pads_fill(struct pads *pads, struct str secret, digest_fn *shorten) {
    memset(pads->inner, 0, PAD_BYTES);
    if (secret.n > PAD_BYTES)
        shorten((const unsigned char *)secret.p, secret.n, pads->inner);
    else if (secret.n)
        memcpy(pads->inner, secret.p, secret.n);
    for (size_t i = 0; i < PAD_BYTES; i++) {
        pads->outer[i] = pads->inner[i] ^ 0x5c;
        pads->inner[i] ^= 0x36;
    }
}

static void signing_key_init(struct signing_key *key, struct str secret) {
    struct pads pads;
    pads_fill(&pads, secret, SHA256);
    SHA256_Init(&key->inner);
    SHA256_Update(&key->inner, pads.inner, PAD_BYTES);
    SHA256_Init(&key->outer);
    SHA256_Update(&key->outer, pads.outer, PAD_BYTES);
    OPENSSL_cleanse(&pads, sizeof pads);
}

static void hmac_sha256(const struct signing_key *key, struct str text,
                        unsigned char mac[SHA256_DIGEST_LENGTH]) {
    SHA256_CTX hash = key->inner;
    SHA256_Update(&hash, text.p, text.n);
    SHA256_Final(mac, &hash);
    hash = key->outer;
    SHA256_Update(&hash, mac, SHA256_DIGEST_LENGTH);
    SHA256_Final(mac, &hash);
}

static void derive(struct signing_key *derived, const struct credentials *key, struct str scope) {
    BUF_ON_STACK(seed, 128);
    buf_add(&seed, str_ends(scope, STR("/aws4_request")) ? STR("AWS4") : STR("aliyun_v4"));
    buf_add(&seed, key->secret);
    signing_key_init(derived, buf_str(&seed));
    OPENSSL_cleanse(seed.p, seed.n);
    buf_free(&seed);
    while (scope.p) {
        unsigned char mac[SHA256_DIGEST_LENGTH];
        hmac_sha256(derived, str_cut(&scope, '/'), mac);
        signing_key_init(derived, (struct str){(const char *)mac, sizeof mac});
    }
}

/* The date is part of the scope, so midnight only makes new entries. */
const struct signing_key *signing_key_for(const struct credentials *key, struct str scope) {
    static _Thread_local struct derived {
        struct key_print print;
        size_t scope_length;
        char scope[MAX_CACHED_SCOPE];
        struct signing_key key;
    } cache[CACHE_SLOTS];

    struct derived *slot = &cache[(key->print.words[0] ^ str_hash(scope)) % CACHE_SLOTS];
    if (!key_print_eq(slot->print, key->print) ||
        !str_eq(scope, (struct str){slot->scope, slot->scope_length})) {
        derive(&slot->key, key, scope);
        slot->print = key->print;
        slot->scope_length = scope.n <= MAX_CACHED_SCOPE ? scope.n : 0;
        memcpy(slot->scope, scope.p, slot->scope_length);
    }
    return &slot->key;
}

void signing_key_feed(struct signing_key *key, struct str start) {
    SHA256_Update(&key->inner, start.p, start.n);
}

void hmac_sha256_hex(struct buf *out, const struct signing_key *key, struct str text) {
    unsigned char mac[SHA256_DIGEST_LENGTH];
    hmac_sha256(key, text, mac);
    hex_encode(out, mac, sizeof mac);
}

struct sha1_key {
    struct key_print print;
    SHA_CTX inner, outer;
};

static const struct sha1_key *sha1_key_for(const struct credentials *key) {
    static _Thread_local struct sha1_key cache[CACHE_SLOTS];
    struct sha1_key *slot = &cache[key->print.words[0] % CACHE_SLOTS];
    if (!key_print_eq(slot->print, key->print)) {
        struct pads pads;
        pads_fill(&pads, key->secret, SHA1);
        slot->print = key->print;
        SHA1_Init(&slot->inner);
        SHA1_Update(&slot->inner, pads.inner, PAD_BYTES);
        SHA1_Init(&slot->outer);
        SHA1_Update(&slot->outer, pads.outer, PAD_BYTES);
        OPENSSL_cleanse(&pads, sizeof pads);
    }
    return slot;
}

void hmac_sha1_base64(struct buf *out, const struct credentials *key, struct str text) {
    const struct sha1_key *states = sha1_key_for(key);
    unsigned char mac[SHA_DIGEST_LENGTH];
    SHA_CTX hash = states->inner;
    SHA1_Update(&hash, text.p, text.n);
    SHA1_Final(mac, &hash);
    hash = states->outer;
    SHA1_Update(&hash, mac, sizeof mac);
    SHA1_Final(mac, &hash);
    base64_encode(out, mac, sizeof mac);
}

void sha256_hex(struct buf *out, struct str text) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256_CTX hash;
    SHA256_Init(&hash);
    SHA256_Update(&hash, text.p, text.n);
    SHA256_Final(digest, &hash);
    hex_encode(out, digest, sizeof digest);
}

/* CRYPTO_memcmp goes a byte at a time, which on a long token costs as much as the rest of a hit. */
bool secrets_equal(struct str a, struct str b) {
    if (a.n != b.n)
        return false;
    uint64_t difference = 0, from_a, from_b;
    size_t at = 0;
    for (; at + sizeof difference <= a.n; at += sizeof difference) {
        memcpy(&from_a, a.p + at, sizeof from_a);
        memcpy(&from_b, b.p + at, sizeof from_b);
        difference |= from_a ^ from_b;
        __asm__("" : "+r"(difference)); /* so that the compiler cannot stop early */
    }
    return (difference | (at < a.n && CRYPTO_memcmp(a.p + at, b.p + at, a.n - at))) == 0;
}
