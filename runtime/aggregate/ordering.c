// For a list, a note is the field's cell. For a tree it is the value's node, or 0 if the value is missing.
#include "aggregate/ordering.h"

#include <math.h>

#include "aggregate/part.h"

void ordering_reserve(Ordering *ordering, Arena *arena, KeptRoom room) {
  bool is_short = room.rows_each && room.rows_each <= VALUE_LIST_MOST;
  if (is_short && !ordering->has_mode && ordering->field.type != TYPE_STRING) {
    ordering->note_words = field_words(&ordering->field);
    ordering->list_words = words_for(sizeof(ValueList)) + room.rows_each;
    ordering->lists = arena_take(arena, room.partitions, ordering->list_words * sizeof(Word));
  } else {
    ordering->note_words = 1;
    ordering->trees = ARENA_ARRAY(arena, ValueTree, room.partitions);
    forest_init(&ordering->forest, arena, &ordering->field, room.rows);
  }
}

static inline ValueList *list_of(const Ordering *ordering, size_t partition) {
  return (ValueList *)(ordering->lists + partition * ordering->list_words);
}

static inline bool is_noted_missing(const Ordering *ordering, const Word *note) {
  return ordering->lists ? ordering->field.optional && note[1].bits : !note->bits;
}

void ordering_add(Ordering *ordering, size_t partition, const Word *row, Word *note) {
  static const Word zero = {0};
  const Field *field = &ordering->field;
  const Word *value = row + field->at;
  bool is_missing = field_is_missing(field, row);
  if (field->type == TYPE_FLOAT && value->real == 0) value = &zero;  // -0.0 is the same value
  if (!ordering->lists) {
    note->bits = is_missing ? 0 : value_tree_add(&ordering->forest, &ordering->trees[partition], value);
    return;
  }
  note[0] = *value;
  if (field->optional) note[1].bits = is_missing;
  if (!is_missing) value_list_add(list_of(ordering, partition), number_order_key(field->type, *value).integer);
}

void ordering_remove(Ordering *ordering, size_t partition, const Word *note) {
  if (is_noted_missing(ordering, note)) return;
  if (ordering->lists) {
    value_list_remove(list_of(ordering, partition), number_order_key(ordering->field.type, *note).integer);
  } else {
    value_tree_remove(&ordering->forest, &ordering->trees[partition], (PoolId)note->bits);
  }
}

void ordering_clear(Ordering *ordering, size_t partition) {
  if (ordering->lists) {
    *list_of(ordering, partition) = (ValueList){0};
  } else {
    value_tree_clear(&ordering->forest, &ordering->trees[partition]);
  }
}

void ordering_recall(const Ordering *ordering, const Word *note, Word *row) {
  const Field *field = &ordering->field;
  const Word *value = ordering->lists ? note : value_tree_value(&ordering->forest, (PoolId)note->bits);
  words_copy(row + field->at, value, field->value_words);
  if (field->optional) row[field->at + field->value_words].bits = is_noted_missing(ordering, note);
}

uint32_t ordering_distinct(const Ordering *ordering, size_t partition) {
  return ordering->lists ? list_of(ordering, partition)->distinct : ordering->trees[partition].distinct;
}

static uint32_t size_of(const Ordering *ordering, size_t partition) {
  if (ordering->lists) return list_of(ordering, partition)->count;
  return value_tree_size(&ordering->forest, &ordering->trees[partition]);
}

static Neighbours neighbours_at(const Ordering *ordering, size_t partition, uint32_t rank) {
  if (!ordering->lists) return value_tree_select(&ordering->forest, &ordering->trees[partition], rank);
  const ValueList *list = list_of(ordering, partition);
  Word key = {.integer = value_list_at(list, rank)};
  Word next = {.integer = value_list_at(list, rank + (rank + 1 < list->count))};
  return (Neighbours){number_order_key(ordering->field.type, key), number_order_key(ordering->field.type, next)};
}

double ordering_quantile(const Ordering *ordering, size_t partition, double fraction) {
  double rank = fraction * (size_of(ordering, partition) - 1);
  uint32_t whole = (uint32_t)rank;
  Neighbours values = neighbours_at(ordering, partition, whole);
  double beyond = rank - whole;
  double below = field_real(&ordering->field, values.value), above = field_real(&ordering->field, values.next);
  return isfinite(above - below) ? below + (above - below) * beyond : below * (1 - beyond) + above * beyond;
}

const Word *ordering_mode(const Ordering *ordering, size_t partition) {
  return value_tree_mode(&ordering->forest, &ordering->trees[partition]);
}
