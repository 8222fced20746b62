#include "aggregate/aggregates.h"

#include <assert.h>

static const AggregateKind *kind_named(const char *name) {
  const AggregateKind *families[] = {sum_aggregates,      pick_aggregates,  moment_aggregates,
                                     integral_aggregates, order_aggregates, custom_aggregates};
  for (size_t i = 0; i < COUNT_OF(families); i++) {
    for (const AggregateKind *kind = families[i]; kind->name; kind++) {
      if (strcmp(kind->name, name) == 0) return kind;
    }
  }
  return NULL;
}

static const PartKind *part_for(const AggregateKind *kind, Type type) {
  if (type == TYPE_FLOAT && kind->float_part) return kind->float_part;
  if (type == TYPE_STRING && kind->string_part) return kind->string_part;
  return kind->part;
}

static bool takes_sample(const Aggregate *aggregate) {
  return !aggregate->function && (aggregate->carries || aggregate->is_inclusive);
}

static void claim_state(Aggregates *aggregates, Aggregate *aggregate) {
  const AggregateKind *kind = aggregate->kind;
  const Field *input = &aggregate->input;
  if (kind->part) aggregate->part_at = summaries_add_part(&aggregates->summaries, part_for(kind, input->type), input);
  if (kind->counts_values && input->optional) {
    aggregate->count_at = summaries_add_part(&aggregates->summaries, value_count_part, input);
  }
  if (kind->orders_values) aggregate->ordering = kept_order_field(&aggregates->kept, input, kind->reads_mode);
  if (takes_sample(aggregate)) aggregate->sample = aggregates->sample_count++;
  aggregates->kept.holds_rows |= aggregate->function != NULL;
  aggregates->carries |= aggregate->carries;
  aggregates->is_inclusive |= aggregate->is_inclusive;
}

void aggregates_init(Aggregates *aggregates, Arena *arena, const Plan *plans, const Schema *input, const Schema *output,
                     const Functions *functions) {
  *aggregates = (Aggregates){.items = ARENA_ARRAY(arena, Aggregate, plans->count), .count = plans->count};
  summaries_init(&aggregates->summaries, arena, 2 * plans->count);  // each has a part and a count at most
  kept_init(&aggregates->kept, arena, input);
  for (size_t i = 0; i < plans->count; i++) {
    const Plan *plan = &plans->items[i];
    const Field *field = schema_find(input, plan_text(plan, "field"));
    aggregates->items[i] = (Aggregate){.kind = kind_named(plan_text(plan, "kind")),
                                       .input = field ? *field : (Field){0},
                                       .output = *schema_find(output, plan_text(plan, "name")),
                                       .carries = plan_flag(plan, "carry"),
                                       .is_inclusive = plan_flag(plan, "inclusive"),
                                       .fraction = plan_get(plan, "fraction")->real,
                                       .per = (double)plan_int(plan, "per", 1),
                                       .function = functions_get(functions, plan, "fn"),
                                       .has_overflowed = &aggregates->has_overflowed};
    assert(aggregates->items[i].kind);
    claim_state(aggregates, &aggregates->items[i]);
  }
  summaries_seal(&aggregates->summaries, arena);
}

bool aggregates_evaluate(const Aggregates *aggregates, const Holding *holding, Outcome *outcome, Fault *fault) {
  bool is_good = true;
  for (const Aggregate *aggregate = aggregates->items; aggregate < aggregates->items + aggregates->count; aggregate++) {
    if (!aggregate->kind->evaluate) continue;
    is_good = is_good && aggregate->kind->evaluate(aggregate, holding, outcome, fault);
    if (!is_good) aggregate_put_missing(aggregate, outcome);
  }
  return is_good;
}

void aggregates_finish(Aggregates *aggregates, Outcome *outcomes, size_t count) {
  summaries_settle(&aggregates->summaries);
  for (size_t i = 0; count && i < aggregates->count; i++) {
    const Aggregate *aggregate = &aggregates->items[i];
    if (aggregate->kind->finish) aggregate->kind->finish(aggregate, outcomes, count);
  }
}

void aggregates_sample(const Aggregates *aggregates, bool to_carry, const Word *row, Sample *samples) {
  for (const Aggregate *aggregate = aggregates->items; aggregate < aggregates->items + aggregates->count; aggregate++) {
    const Field *field = &aggregate->input;
    if (!takes_sample(aggregate) || aggregate->carries != to_carry || field_is_missing(field, row)) continue;
    samples[aggregate->sample] = (Sample){row_time(row), field_real(field, row[field->at]), true};
  }
}
