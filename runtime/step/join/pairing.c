#include "step/join/pairing.h"

#include <assert.h>

#include "step/row/blank.h"
#include "step/row/columns.h"

static const Field *field_named(const Schema *schema, const Plan *names, size_t index) {
  return schema_find(schema, names->items[index].text.data);
}

// The output has the left fields, then those of the right that `right_fields` names.
static void init_transfers(Pairing *pairing, const StepSetup *setup) {
  const Schema *left = pairing->step->inputs[LEFT].schema, *right = pairing->step->inputs[RIGHT].schema;
  const Schema *output = pairing->step->schema;
  const Plan *kept = plan_get(setup->plan, "right_fields");
  const Plan *left_on = plan_get(setup->plan, "left_on"), *right_on = plan_get(setup->plan, "right_on");
  transfer_init(&pairing->fields[LEFT], setup->arena, left->count);
  transfer_init(&pairing->fields[RIGHT], setup->arena, kept->count);
  transfer_init(&pairing->right_keys, setup->arena, right_on->count);
  projection_add_time(&pairing->fields[LEFT].alike);
  for (size_t i = 0; i < left->count; i++) transfer_add(&pairing->fields[LEFT], &left->fields[i], &output->fields[i]);
  for (size_t i = 0; i < kept->count; i++) {
    transfer_add(&pairing->fields[RIGHT], field_named(right, kept, i), &output->fields[left->count + i]);
  }
  for (size_t i = 0; pairing->emits_alone[RIGHT] && i < right_on->count; i++) {
    transfer_add(&pairing->right_keys, field_named(right, right_on, i), field_named(output, left_on, i));
  }
}

void pairing_init(Pairing *pairing, Step *step, const StepSetup *setup) {
  bool is_inner = plan_text_is(setup->plan, "how", "inner"), is_right = plan_text_is(setup->plan, "how", "right");
  *pairing = (Pairing){.step = step,
                       .blank = row_blank(step->schema, setup->arena),
                       .no_right = ARENA_ARRAY(setup->arena, Word, step->inputs[RIGHT].schema->words),
                       .emits_pairs = !plan_text_is(setup->plan, "how", "anti"),
                       .emits_alone = {!is_inner && !is_right, is_right || plan_text_is(setup->plan, "how", "full")},
                       .unmatched = step_counter(step, "unmatched")};
  init_transfers(pairing, setup);
  step_makes_rows(step, setup->arena);
}

void pairing_settle_alone(const Pairing *pairing, size_t side, const Word *row, int64_t time) {
  if (!pairing->emits_alone[side]) {
    ++*pairing->unmatched;
    return;
  }
  Word *output = step_row(pairing->step);
  words_copy(output, pairing->blank, pairing->step->schema->words);
  transfer_apply(&pairing->fields[side], row, output);
  if (side == RIGHT) transfer_apply(&pairing->right_keys, row, output);
  output[0].integer = time;
  step_emit(pairing->step);
}

// Emits a batch of pairs, column by column. In the table joins that use this, no string moves to a cell of another
// size, and an output row starts with the left row's words.
static void emit_all(const Pairing *pairing, const Word *const *lefts, const Word *const *rights, size_t count) {
  Step *step = pairing->step;
  size_t prefix = step->inputs[LEFT].schema->words, rest = step->schema->words - prefix;
  columns_copy(&pairing->fields[LEFT].alike, lefts, step->made, count);
  columns_copy(&pairing->fields[RIGHT].alike, rights, step->made, count);
  for (size_t i = 0; pairing->emits_alone[LEFT] && i < count; i++) {
    if (rights[i] == pairing->no_right) words_copy(step->made[i] + prefix, pairing->blank + prefix, rest);
  }
  step->made_count = count;
  step_flush(step);
}

void pairing_settle_all(const Pairing *pairing, const Word *const *lefts, const Word *const *rights, size_t count) {
  assert(count <= BATCH_ROWS && !pairing->emits_alone[RIGHT] && !pairing->step->made_count);
  const Word *kept_lefts[BATCH_ROWS], *kept_rights[BATCH_ROWS], *no_right = pairing->no_right;
  size_t kept = 0, capacity = pairing->step->made_capacity;
  for (size_t i = 0; i < count; i++) {
    kept_lefts[kept] = lefts[i];
    kept_rights[kept] = rights[i] ? rights[i] : no_right;
    kept += rights[i] ? pairing->emits_pairs : pairing->emits_alone[LEFT];
  }
  if (!pairing->emits_alone[LEFT]) *pairing->unmatched += count - kept;
  for (size_t at = 0; at < kept; at += capacity) {
    emit_all(pairing, kept_lefts + at, kept_rights + at, min_size(kept - at, capacity));
  }
}
