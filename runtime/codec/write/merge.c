#include "codec/write/merge.h"

#include "row/packed.h"

typedef struct Addition {
  const Field *field;
  Bytes name, packed_name;
  bool is_written;
} Addition;

typedef struct Overlay {
  const Field *map;
  Addition *additions;
  size_t count;
  uint64_t name_sizes;  // bit N is set if the size of some addition's name is N, modulo 64
  char *room;
} Overlay;

static Addition *addition_named(const Overlay *merge, const Value *key) {
  if (key->kind != VALUE_TEXT || !(merge->name_sizes >> key->text.size % 64 & 1)) return NULL;
  for (Addition *addition = merge->additions; addition < merge->additions + merge->count; addition++) {
    if (bytes_equal(addition->name, key->text)) return addition;
  }
  return NULL;
}

static char *put_addition(const Writer *writer, char *to, Addition *addition, const Word *row) {
  addition->is_written = true;
  to = mempcpy(to, addition->packed_name.data, addition->packed_name.size);
  Value value = writer_load(writer, addition->field, row);
  return writer_put_packed(to, &value);
}

// Unchanged entries are copied in runs. If a replaced key occurs twice, its first entry is replaced and the rest
// dropped.
static char *put_entries(const Writer *writer, char *to, Cursor entries, size_t *count, const Word *row) {
  const char *run = entries.at;
  for (size_t left = *count; left; left--) {
    const char *start = entries.at;
    Value key = {.kind = VALUE_TEXT};
    if (!packed_take_short_text(&entries, &key.text)) key = packed_take(&entries).value;
    packed_pass(&entries);
    Addition *addition = addition_named(writer->merge, &key);
    if (!addition) continue;
    to = mempcpy(to, run, (size_t)(start - run));
    run = entries.at;
    *count -= addition->is_written;
    if (!addition->is_written) to = put_addition(writer, to, addition, row);
  }
  return mempcpy(to, run, (size_t)(entries.at - run));
}

static bool write_row(Encoder *self, const Word *row, Buffer *out, Fault *fault) {
  Writer *writer = (Writer *)self;
  Overlay *merge = writer->merge;
  Cursor entries = cursor_of(field_text(merge->map, row));
  Token head = token_of_head(TOKEN_MAP, 0);
  if (cursor_left(&entries)) packed_next(&entries, &head);
  if (head.kind != TOKEN_MAP)
    return fault_set(fault, REASON_TYPE, "`%s` is no map, so `merge` cannot write it", merge->map->name);
  size_t count = head.count;
  char *start = merge->room + PACKED_HEAD_BYTES, *to = put_entries(writer, start, entries, &count, row);
  for (Addition *addition = merge->additions; addition < merge->additions + merge->count; addition++) {
    count += !addition->is_written;
    if (!addition->is_written) to = put_addition(writer, to, addition, row);
    addition->is_written = false;
  }
  return self->value(self, text_between(packed_write_head_before(start, TOKEN_MAP, count), to), out, fault);
}

void merge_into(Writer *writer, const EncoderSetup *setup) {
  const Schema *schema = setup->schema;
  Overlay *merge = writer->merge = ARENA_NEW(setup->arena, Overlay);
  merge->map = schema_find(schema, plan_text(setup->plan, "merge"));
  merge->additions = ARENA_ARRAY(setup->arena, Addition, schema->count);
  merge->room = arena_take(setup->arena, writer_max_bytes(schema, 1, 1), 1);
  for (const Field *field = schema->fields; field < schema->fields + schema->count; field++) {
    if (field == merge->map) continue;
    Value name = {VALUE_TEXT, .text = bytes_of(field->name)};
    char *packed = arena_take(setup->arena, packed_size(&name), 1);
    merge->additions[merge->count++] =
        (Addition){field, name.text, text_between(packed, packed_write(packed, &name)), false};
    merge->name_sizes |= UINT64_C(1) << strlen(field->name) % 64;
  }
  writer->encoder.row = write_row;
}
