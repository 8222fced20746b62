#include "step/saved.h"

// More than a script can declare, and few enough that a damaged count cannot ask for much memory.
enum { MAX_FIELDS = 1 << 16, MAX_FIELD_BYTES = 1 << 24 };

typedef struct SavedSchema {
  struct SavedSchema *next;
  const Schema *schema, *saved;
  const Field **sources;  // by field of `schema`: the saved field of that name, or NULL
  Word *row;              // room for a saved row; NULL if the two schemas lay rows out alike
} SavedSchema;

// The words before the first cell: the time in a row, and none in a key.
static size_t lead_words(const Schema *schema) { return schema->count ? schema->fields[0].at : schema->words; }

static void persist_field(Field *field, Archive *archive) {
  Bytes name = archive->loading ? (Bytes){0} : (Bytes){field->name, strlen(field->name) + 1};
  archive_bytes(archive, &name);
  field->name = archive_require(archive, name.size && !name.data[name.size - 1]) ? name.data : "";
  field->type = (Type)archive_count(archive, field->type, TYPE_ANY);
  archive_bool(archive, &field->optional);
  field->max_bytes = archive_count(archive, field->max_bytes, MAX_FIELD_BYTES);
}

Schema saved_schema_read(Archive *archive) {
  size_t words = archive_count(archive, 0, 1), count = archive_count(archive, 0, MAX_FIELDS);
  Field *fields = archive_scratch(archive, count, sizeof(Field));
  for (size_t i = 0; i < count && !archive->failed; i++) {
    Field *field = &fields[i];
    persist_field(field, archive);
    field->at = words;
    field->value_words = type_has_bytes(field->type) ? words_for(field->max_bytes + sizeof(uint32_t)) : 1;
    archive_require(archive, !__builtin_add_overflow(words, field_words(field), &words));
  }
  return archive->failed ? (Schema){0} : (Schema){.fields = fields, .count = count, .words = words};
}

static bool lie_alike(const Field *a, const Field *b) {
  return a && a->type == b->type && a->optional == b->optional && a->at == b->at && a->max_bytes == b->max_bytes;
}

void saved_schema_bind(const Schema *schema, const Schema *saved, Archive *archive) {
  SavedSchema *bound = archive_scratch(archive, 1, sizeof *bound);
  const Field **sources = archive_scratch(archive, schema->count, sizeof(Field *));
  if (!archive_require(archive, lead_words(saved) == lead_words(schema))) return;
  bool is_alike = saved->words == schema->words;
  for (size_t i = 0; i < schema->count; i++) {
    sources[i] = schema_find(saved, schema->fields[i].name);
    is_alike &= lie_alike(sources[i], &schema->fields[i]);
  }
  Word *row = is_alike ? NULL : archive_scratch(archive, saved->words, sizeof(Word));
  *bound = (SavedSchema){archive->schemas, schema, saved, sources, row};
  archive->schemas = bound;
}

void saved_schema_persist(const Schema *schema, Archive *archive) {
  if (archive->is_format_1) return;
  if (archive->loading) {
    Schema *saved = archive_scratch(archive, 1, sizeof *saved);
    if (!saved) return;
    *saved = saved_schema_read(archive);
    saved_schema_bind(schema, saved, archive);
    return;
  }
  archive_count(archive, lead_words(schema), 1);
  archive_count(archive, schema->count, MAX_FIELDS);
  for (size_t i = 0; i < schema->count; i++) persist_field((Field[]){schema->fields[i]}, archive);
}

static const SavedSchema *binding_of(const Archive *archive, const Schema *schema) {
  const SavedSchema *bound = archive->schemas;
  while (bound && bound->schema != schema) bound = bound->next;
  return bound;
}

const Field *saved_field_find(const Archive *archive, const Schema *schema, const char *name) {
  const SavedSchema *bound = binding_of(archive, schema);
  return schema_find(bound ? bound->saved : schema, name);
}

static bool types_agree(const Field *from, const Field *to) {
  return from->type == to->type || (from->type == TYPE_INT && to->type == TYPE_FLOAT);
}

bool saved_field_serves(const Field *saved, const Field *field) {
  return saved && types_agree(saved, field) && saved->max_bytes <= field->max_bytes &&
         saved->optional <= field->optional;
}

bool saved_cell_convert(const Field *from, const Word *from_cell, const Field *to, Word *to_cell) {
  if (!types_agree(from, to)) return false;
  Field cell = *to;
  cell.at = 0;
  if (from->optional && from_cell[from->value_words].bits) {
    if (to->optional) field_set_missing(&cell, to_cell);
    return to->optional;
  }
  if (type_has_bytes(to->type)) {
    Bytes text = cell_text(from_cell, from->value_words);
    if (text.size <= to->max_bytes) field_set_text(&cell, to_cell, text);
    return text.size <= to->max_bytes;
  }
  *to_cell = from->type == to->type ? *from_cell : (Word){.real = (double)from_cell->integer};
  field_set_present(&cell, to_cell);
  return true;
}

static void persist_as_it_lies(const Schema *schema, Word *row, Archive *archive) {
  archive_words(archive, row, schema->words);
  for (size_t i = 0; archive->loading && i < schema->count; i++) {
    archive_require(archive, cell_is_valid(&schema->fields[i], row + schema->fields[i].at));
  }
}

static void persist_row(const Schema *schema, Word *row, Archive *archive, bool blanks) {
  const SavedSchema *bound = binding_of(archive, schema);
  if (!bound || !bound->row) {
    persist_as_it_lies(schema, row, archive);
    return;
  }
  persist_as_it_lies(bound->saved, bound->row, archive);
  if (archive->failed) memset(bound->row, 0, bound->saved->words * sizeof(Word));
  words_copy(row, bound->row, lead_words(schema));
  for (size_t i = 0; i < schema->count; i++) {
    const Field *from = bound->sources[i], *to = &schema->fields[i];
    if ((from && saved_cell_convert(from, bound->row + from->at, to, row + to->at)) || !blanks) continue;
    memset(row + to->at, 0, to->value_words * sizeof(Word));
    if (to->optional) field_set_missing(to, row);
  }
}

void saved_row_persist(const Schema *schema, Word *row, Archive *archive) { persist_row(schema, row, archive, true); }

void saved_row_persist_over(const Schema *schema, Word *row, Archive *archive) {
  persist_row(schema, row, archive, false);
}
