#include "codec/read/selection.h"

#include <inttypes.h>

#include "codec/read/key_hint.h"
#include "row/number_text.h"

// Building -----------------------------------------------------------------------------------------------------------

static size_t count_places(const Plan *plan) {
  const Plan *fields = plan_get(plan, "fields");
  size_t count = plan_get(plan, "where")->count + plan_has(plan, "unnest");
  for (size_t i = 0; i < fields->count; i++) count += plan_get(&fields->items[i], "places")->count;
  return count;
}

static const Place *add_place(Selection *self, const Plan *plan, const Binding *binding, Paths *paths, Arena *arena) {
  const Plan *steps = plan_get(plan, "steps");
  Place *place = &self->places[self->place_count++];
  *place =
      (Place){.is_in_element = plan_flag(plan, "is_in_element"), .text = plan_text(plan, "text"), .binding = binding};
  place->node = paths_add(place->is_in_element ? &self->element_paths : paths, arena, steps);
  // `unpivot` skips the leaves that other fields read, except for a field that reads the whole record.
  bool is_unpivoted = self->unpivot && (self->unnested ? place->is_in_element : steps->count > 0);
  if (binding && is_unpivoted) paths_add(&self->unpivot->read, arena, steps);
  return place;
}

static bool add_binding(Selection *self, const Field *field, const SelectionSetup *own, Paths *paths, Arena *arena,
                        Fault *fault) {
  const Plan *plan = plan_get(plan_get(own->plan, "fields"), field->name), *places = plan_get(plan, "places");
  Binding *binding = &self->bindings[self->binding_count++];
  *binding = (Binding){.field = *field,
                       .places = &self->places[self->place_count],
                       .place_count = places->count,
                       .missing = self->missing};
  if (field->at >= schema_as_seen(self->schema)->words) binding->meta = META_ORDER;
  binding->field.is_event_time |= plan_flag(plan, "is_event_time");
  if (plan_has(plan, "topic_part")) binding->topic_part = own->first_topic_part + plan_size(plan, "topic_part");
  for (size_t i = 0; i < places->count; i++) add_place(self, &places->items[i], binding, paths, arena);
  if (!binding_init(binding, plan, arena, fault)) return false;
  if (plan_has(plan, "repeated_hour")) {
    self->repeated_hour = binding->repeated_hour =
        repeated_hour_create(plan_get(plan, "repeated_hour"), self->schema, field, arena);
  }
  return true;
}

static void add_conditions(Selection *self, const Plan *where, Paths *paths, Arena *arena) {
  self->conditions = ARENA_ARRAY(arena, Condition, where->count);
  while (self->condition_count < where->count) {
    const Plan *item = &where->items[self->condition_count];
    self->conditions[self->condition_count++] =
        (Condition){add_place(self, item, NULL, paths, arena), plan_get(item, "values")};
  }
}

static void add_unpivot(Selection *self, const Plan *plan, const DecoderSetup *setup) {
  const Plan *names = plan_get(plan, "unpivot");
  self->unpivot = ARENA_NEW(setup->arena, Unpivot);
  self->shared_row = ARENA_ARRAY(setup->arena, Word, self->schema->words);
  unpivot_init(self->unpivot, schema_find(self->schema, plan_text(names, "name")),
               schema_find(self->schema, plan_text(names, "value")), self->missing, setup->depth_limit, setup->arena);
}

bool selection_init(Selection *self, const SelectionSetup *own, const DecoderSetup *setup, Paths *paths, Fault *fault) {
  Arena *arena = setup->arena;
  const Plan *plan = own->plan;
  size_t place_count = count_places(plan);
  *self = (Selection){.name = own->name,
                      .console = setup->console,
                      .schema = own->schema,
                      .bindings = ARENA_ARRAY(arena, Binding, own->schema->count),
                      .places = ARENA_ARRAY(arena, Place, place_count),
                      .missing = plan_get(plan, "missing"),
                      .has_sequence = plan_flag(plan, "has_sequence")};
  if (plan_has(plan, "unnest")) self->unnested = &self->places[place_count - 1];
  if (plan_has(plan, "unpivot")) add_unpivot(self, plan, setup);
  for (size_t f = 0; f < own->schema->count; f++) {
    const Field *field = &own->schema->fields[f];
    bool is_leaf = self->unpivot && (field == self->unpivot->name || field == self->unpivot->value);
    if (!is_leaf && !add_binding(self, field, own, paths, arena, fault)) return false;
  }
  self->field_place_count = self->place_count;
  add_conditions(self, plan_get(plan, "where"), paths, arena);
  if (self->unnested) add_place(self, plan_get(plan, "unnest"), NULL, paths, arena);
  if (self->unpivot) paths_index(&self->unpivot->read, arena);
  paths_index(&self->element_paths, arena);
  self->found_in_element = ARENA_ARRAY(arena, const char *, self->element_paths.slot_count);
  return true;
}

// Conditions ---------------------------------------------------------------------------------------------------------

static bool lists_a_number(const Plan *values) {
  for (size_t i = 0; i < values->count; i++) {
    if (values->items[i].kind == PLAN_INTEGER || values->items[i].kind == PLAN_REAL) return true;
  }
  return false;
}

// A CSV cell has no type of its own, so it is also the number or boolean that it spells.
static bool spells_listed(const Record *record, const Condition *condition, Bytes cell) {
  static const Field as_number = {.name = "a value", .type = TYPE_FLOAT};
  Value value = {VALUE_BOOL, .integer = text_is_like(cell, bytes_of("true"))};
  Fault unused;
  bool is_read =
      value.integer || text_is_like(cell, bytes_of("false")) || number_from_text(cell, &value) ||
      (lists_a_number(condition->values) && record->load(record, condition->place, &as_number, &value, &unused));
  return is_read && value_is_listed(&value, condition->values);
}

static Match test(const Selection *self, const Record *record, bool is_in_element) {
  for (const Condition *condition = self->conditions; condition < self->conditions + self->condition_count;
       condition++) {
    Value value;
    Fault unused;
    if (condition->place->is_in_element != is_in_element) continue;
    if (!record->load(record, condition->place, &as_written, &value, &unused)) return MATCH_UNREADABLE;
    if (value_is_listed(&value, condition->values)) continue;
    if (!record->pack_cells || value.kind != VALUE_TEXT || !spells_listed(record, condition, value.text))
      return MATCH_NO;
  }
  return MATCH_YES;
}

Match selection_test(const Selection *self, const Record *record) { return test(self, record, false); }

// Rows ---------------------------------------------------------------------------------------------------------------

static bool suggest_key(const Selection *self, const Record *record, const Place *place, Fault *fault) {
  KeyHint hint = key_hint(record, place, !self->unnested);
  Fault cause = *fault;
  return *hint.text && fault_set(fault, cause.reason, "%s (the record has %s)", cause.detail, hint.text);
}

static bool fill(Selection *self, const Record *record, Word *row, Fault *fault) {
  for (Binding *binding = self->bindings, *end = binding + self->binding_count; binding < end; binding++) {
    if (!binding_fill(binding, record, row, fault)) {
      return binding->place_count && suggest_key(self, record, binding->places, fault);
    }
  }
  return true;
}

bool selection_open(Selection *self, Record *record, const Progress *progress, Fault *fault) {
  self->element_count = 1;
  self->is_in_leaves = false;
  if (!self->unnested) return true;
  const char *path = self->unnested->text;
  Token head = {0};
  self->elements = (Cursor){record_find(record, self->unnested), record->packed.data + record->packed.size};
  if (self->elements.at) packed_next(&self->elements, &head);
  if (head.value.kind == VALUE_MISSING) {
    fault_set(fault, REASON_MISSING, "`%s`, the list to `unnest`, is missing", path);
    return suggest_key(self, record, self->unnested, fault);
  }
  if (head.kind == TOKEN_SCALAR)
    return fault_set(fault, REASON_TYPE, "`%s` is no list, so `unnest` cannot take it", path);
  self->element_count = head.count;
  self->are_elements_keyed = head.kind == TOKEN_MAP;
  for (uint64_t i = 0; i < progress->elements_done && i < head.count; i++) {
    if (self->are_elements_keyed) packed_take(&self->elements);
    packed_take(&self->elements);
  }
  record->found_in_element = self->found_in_element;
  return true;
}

// Moves past the next element to unnest, finds the paths in it, and returns its bytes.
static Bytes take_element(Selection *self, Record *record, uint64_t index) {
  record->index = index;
  record->key = self->are_elements_keyed ? packed_take(&self->elements).value
                                         : (Value){VALUE_INTEGER, .integer = (int64_t)index + 1};
  const char *start = self->elements.at;
  paths_find(&self->element_paths, &self->elements, SIZE_MAX, self->found_in_element);
  return text_between(start, self->elements.at);
}

static Yield refuse_element(const Selection *self, const Record *record, Fault *fault) {
  if (self->are_elements_keyed && record->key.kind == VALUE_TEXT) {
    fault_prefix(fault, "entry \"%.*s\": ", EXCERPT(record->key.text));
  } else if (self->unnested) {
    fault_prefix(fault, "element %" PRIu64 ": ", record->index + 1);
  }
  return self->unnested ? YIELD_BAD_PORTION : YIELD_BAD_RECORD;
}

static bool open_leaves(Selection *self, const Record *record, Bytes element, uint64_t leaves_done, Fault *fault) {
  Unpivot *unpivot = self->unpivot;
  if (!fill(self, record, self->shared_row, fault)) return false;
  if (record->pack_cells &&
      !record->pack_cells(record, self->places, self->field_place_count, unpivot->value, &element, fault)) {
    return false;
  }
  unpivot_begin(unpivot, element, self->unnested ? self->unnested->text : "");
  if (!unpivot->has_leaf && !self->has_given_row && !self->has_mentioned_no_leaf) {
    console_say(self->console,
                "%s: the first record has nothing of the type of `%s` for `unpivot`; text is never a number there",
                self->name, unpivot->value->name);
    self->has_mentioned_no_leaf = true;
  }
  for (uint64_t i = 0; i < leaves_done && unpivot->has_leaf; i++) unpivot_advance(unpivot);
  self->is_in_leaves = unpivot->has_leaf;
  return true;
}

static void count_leaves(Selection *self, Progress *progress, size_t count) {
  self->is_in_leaves = self->unpivot->has_leaf;
  progress->leaves_done += count;
  if (!self->is_in_leaves) *progress = (Progress){progress->elements_done + 1, 0};
}

size_t selection_take_leaves(Selection *self, Progress *progress, Word *rows, size_t most) {
  if (!self->is_in_leaves || !self->has_given_row || self->repeated_hour) return 0;
  size_t count = unpivot_take_numbers(self->unpivot, self->shared_row, self->schema->words, rows, most);
  count_leaves(self, progress, count);
  return count;
}

static Yield next_leaf(Selection *self, const Record *record, Progress *progress, Word *row, Fault *fault) {
  words_copy(row, self->shared_row, self->schema->words);
  bool is_stored = unpivot_store(self->unpivot, row, fault);
  unpivot_advance(self->unpivot);
  count_leaves(self, progress, 1);
  if (!is_stored) refuse_element(self, record, fault);
  return is_stored ? YIELD_ROW : YIELD_BAD_PORTION;
}

Yield selection_next(Selection *self, Record *record, Progress *progress, Word *row, Fault *fault) {
  if (self->is_in_leaves) return next_leaf(self, record, progress, row, fault);
  Bytes element = self->unnested ? take_element(self, record, progress->elements_done) : record->packed;
  Yield yield = YIELD_NOTHING;
  if (!self->unnested || test(self, record, true) == MATCH_YES) {
    bool is_good = self->unpivot ? open_leaves(self, record, element, progress->leaves_done, fault)
                                 : fill(self, record, row, fault);
    if (self->unpivot && self->is_in_leaves) return next_leaf(self, record, progress, row, fault);
    yield = !is_good ? refuse_element(self, record, fault) : self->unpivot ? YIELD_NOTHING : YIELD_ROW;
  }
  *progress = (Progress){progress->elements_done + 1, 0};
  return yield;
}

// Doubts -------------------------------------------------------------------------------------------------------------

// Whether a time field's number could be a spreadsheet's count of days, for a date from 1982 to 2064.
static bool may_count_days(const Binding *binding, const Word *row) {
  const Field *field = &binding->field;
  int64_t amount = row[field->at].integer / field->unit;
  return field->type == TYPE_TIME && !binding->counts_days && amount > 30000 && amount < 60000;
}

void selection_mention_doubts(Selection *self, const Record *record, const Word *row) {
  self->has_given_row = true;
  for (const Binding *binding = self->bindings; binding < self->bindings + self->binding_count; binding++) {
    KeyHint hint = binding->place_count && !binding->topic_part ? key_hint(record, binding->places, !self->unnested)
                                                                : (KeyHint){""};
    if (*hint.text) {
      console_say(self->console, "%s: the first record has no `%s`, but has %s", self->name, binding->places->text,
                  hint.text);
    }
    if (record->pack_cells && may_count_days(binding, row)) {
      console_say(self->console, "%s: `%s` may be a spreadsheet's count of days; if so, give it `format = \"days\"`",
                  self->name, binding->field.name);
    }
  }
}
