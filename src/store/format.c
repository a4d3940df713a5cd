#include "store/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* the same hashes, on the processor's widest vectors */
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

#define NAME_PREFIX "lakecached-v"

struct record_head {
    uint32_t checksum; /* of the rest of the record */
    uint16_t length;
    uint8_t kind, value;
    uint32_t slot;
};
_Static_assert(sizeof(struct record_head) == DROP_RECORD_BYTES, "a drop is a bare head");

/* The name, the ETag and the table follow. */
struct extent_fields {
    uint64_t offset, store_id, object_size;
    uint32_t first_block, length;
    uint16_t name_length, etag_length, table_length;
} __attribute__((packed));

struct file_name format_file_name(uint64_t id, enum segment_file file) {
    struct file_name name;
    (void)snprintf(name.text, sizeof name.text, NAME_PREFIX "%d-%016" PRIx64 ".%s", FORMAT_VERSION,
                   id, file == FILE_DATA ? "data" : "summary");
    return name;
}

uint64_t format_parse_file_name(const char *name, uint64_t *id) {
    struct str rest = str_from(name);
    uint64_t version;
    if (!str_consume(&rest, STR(NAME_PREFIX)) || !str_to_u64(str_cut(&rest, '-'), &version) ||
        !rest.p)
        return 0;
    *id = strtoull(rest.p, NULL, 16);
    bool exact = strcmp(name, format_file_name(*id, FILE_DATA).text) == 0 ||
                 strcmp(name, format_file_name(*id, FILE_SUMMARY).text) == 0;
    return exact || version > FORMAT_VERSION ? version : 0;
}

struct segment_header format_header(uint64_t id, uint32_t slots) {
    struct segment_header header = {"lakecached data", FORMAT_VERSION, slots, 0};
    header.checksum = XXH3_64bits_withSeed(&header, offsetof(struct segment_header, checksum), id);
    return header;
}

bool format_header_valid(const struct segment_header *header, uint64_t id) {
    struct segment_header expected = format_header(id, header->slots);
    return header->slots <= SEGMENT_MAX_SLOTS && memcmp(header, &expected, sizeof expected) == 0;
}

uint64_t format_sums_offset(uint32_t slots, uint64_t offset, uint64_t length) {
    return format_is_packed(length) ? offset + length
                                    : format_sums_table(slots) + format_sums_bytes(offset);
}

static uint32_t page_sum(uint64_t id, uint64_t offset, struct str page) {
    uint64_t parts[] = {XXH3_64bits(page.p, page.n), offset};
    return (uint32_t)XXH3_64bits_withSeed(parts, sizeof parts, id);
}

void format_compute_sums(uint64_t id, uint64_t offset, struct str data, uint32_t *sums) {
    for (size_t at = 0; at < data.n; at += PAGE_BYTES)
        *sums++ = page_sum(id, offset + at, str_take(str_skip(data, at), PAGE_BYTES));
}

bool format_sums_match(uint64_t id, uint64_t offset, struct str data, const uint32_t *sums) {
    for (size_t at = 0; at < data.n; at += PAGE_BYTES)
        if (*sums++ != page_sum(id, offset + at, str_take(str_skip(data, at), PAGE_BYTES)))
            return false;
    return true;
}

static uint32_t record_checksum(uint64_t id, const char *record, size_t length) {
    return (uint32_t)XXH3_64bits_withSeed(record + sizeof(uint32_t), length - sizeof(uint32_t), id);
}

static void add_extent_fields(struct buf *out, const struct record *record) {
    struct extent_fields fields = {
        .offset = record->offset,
        .store_id = record->version.store_id,
        .object_size = record->version.size,
        .first_block = (uint32_t)(record->span.start / BLOCK_BYTES),
        .length = (uint32_t)span_length(record->span),
        .name_length = (uint16_t)record->name.n,
        .etag_length = (uint16_t)record->version.etag.n,
        .table_length = (uint16_t)record->table.n,
    };
    buf_add(out, (struct str){(const char *)&fields, sizeof fields});
    buf_add(out, record->name);
    buf_add(out, record->version.etag);
    buf_add(out, record->table);
}

void format_add_record(struct buf *out, uint64_t id, const struct record *record) {
    size_t start = out->n;
    struct record_head head = {
        .kind = (uint8_t)record->kind, .value = (uint8_t)record->value, .slot = record->slot};
    buf_extend(out, sizeof head);
    if (record->kind == RECORD_EXTENT)
        add_extent_fields(out, record);
    head.length = (uint16_t)(out->n - start);
    memcpy(out->p + start, &head, sizeof head);
    head.checksum = record_checksum(id, out->p + start, head.length);
    memcpy(out->p + start, &head, sizeof head);
}

static bool extent_is_possible(const struct record *record) {
    uint64_t length = span_length(record->span), size = record->version.size;
    return length > 0 && length <= EXTENT_MAX_BYTES && record->span.end <= size &&
           (length % BLOCK_BYTES == 0 || record->span.end == size) &&
           (format_is_packed(length) || record->offset % PAGE_BYTES == 0) &&
           record->offset <= INT64_MAX && record->value <= VALUE_METADATA;
}

static enum record_status read_extent_fields(struct str body, size_t length,
                                             struct record *record) {
    struct extent_fields fields;
    if (body.n < sizeof fields)
        return RECORD_CUT_SHORT;
    memcpy(&fields, body.p, sizeof fields);
    size_t text_length = (size_t)fields.name_length + fields.etag_length + fields.table_length;
    if (length != sizeof(struct record_head) + sizeof fields + text_length)
        return RECORD_DAMAGED;

    struct str text = str_take(str_skip(body, sizeof fields), text_length);
    record->name = str_take(text, fields.name_length);
    text = str_skip(text, fields.name_length);
    record->version = (struct object_version){fields.store_id, fields.object_size,
                                              str_take(text, fields.etag_length)};
    record->table = str_skip(text, fields.etag_length);
    record->offset = fields.offset;
    record->span.start = fields.first_block * BLOCK_BYTES;
    record->span.end = record->span.start + fields.length;
    return text_length <= RECORD_MAX_TEXT && extent_is_possible(record) ? RECORD_OK
                                                                        : RECORD_DAMAGED;
}

enum record_status format_take_record(struct str *rest, uint64_t id, struct record *record) {
    struct record_head head;
    if (rest->n < sizeof head)
        return RECORD_CUT_SHORT;
    memcpy(&head, rest->p, sizeof head);
    *record = (struct record){.kind = head.kind, .slot = head.slot, .value = head.value};

    if (head.kind == RECORD_EXTENT && head.length > sizeof head) {
        enum record_status status =
            read_extent_fields(str_skip(*rest, sizeof head), head.length, record);
        if (status != RECORD_OK)
            return status;
    } else if (head.kind != RECORD_DROP || head.length != sizeof head) {
        return RECORD_DAMAGED;
    }
    if (rest->n < head.length)
        return RECORD_CUT_SHORT;
    if (head.checksum != record_checksum(id, rest->p, head.length))
        return RECORD_DAMAGED;
    *rest = str_skip(*rest, head.length);
    return RECORD_OK;
}
