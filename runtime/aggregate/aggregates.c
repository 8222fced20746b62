#include "aggregate/aggregates.h"

static const AggregateKind *kind_named(const char *name) {
  const AggregateKind *families[] = {
      sum_aggregates,  pick_aggregates,     moment_aggregates,          integral_aggregates,        counter_aggregates,
      mode_aggregates, quantile_aggregates, quantile_sketch_aggregates, distinct_sketch_aggregates, distinct_aggregates,
      row_aggregates};
  for (size_t i = 0; i < COUNT_OF(families); i++) {
    for (const AggregateKind *kind = families[i]; kind->name; kind++) {
      if (strcmp(kind->name, name) == 0) return kind;
    }
  }
  assert(false && "the script's check knows the same aggregates");
  return NULL;
}

static const PartKind *part_for(const AggregateKind *kind, Type type) {
  if (type == TYPE_FLOAT && kind->float_part) return kind->float_part;
  if (type_has_bytes(type) && kind->string_part) return kind->string_part;
  return kind->part;
}

static double real_option(const Plan *plan, const char *key) {
  return plan_has(plan, key) ? plan_get(plan, key)->real : 0;
}

static size_t max_values_of(const Aggregate *aggregate) { return (size_t)plan_int(aggregate->plan, "max_values", 0); }

static Aggregate aggregate_from_plan(Aggregates *aggregates, const Plan *plan, const AggregatesSetup *setup) {
  return (Aggregate){.kind = kind_named(plan_text(plan, "kind")),
                     .plan = plan,
                     .output = *schema_find(setup->output, plan_text(plan, "name")),
                     .is_inclusive = plan_flag(plan, "inclusive"),
                     .fraction = real_option(plan, "fraction"),
                     .per = (double)plan_int(plan, "per", 1),
                     .distance = plan_int(plan, "distance", 0),
                     .function = plan_has(plan, "fn") ? functions_get(setup->functions, plan, "fn") : NULL,
                     .has_unfit = &aggregates->has_unfit};
}

static bool needs_kept_rows(const Aggregates *aggregates, const Aggregate *aggregate) {
  const AggregateKind *kind = aggregate->kind;
  return aggregates->keeping != KEEPING_WHAT_IS_NEEDED || kind->reads_rows ||
         (kind->index && !max_values_of(aggregate));
}

static const char *name_or_null(const Plan *plan, const char *key) {
  return plan_has(plan, key) ? plan_text(plan, key) : NULL;
}

static void claim_columns(Columns *columns, Aggregate *aggregate, const Functions *functions) {
  const Plan *plan = aggregate->plan;
  aggregate->in.x = columns_add_field(columns, name_or_null(plan, "field"));
  aggregate->in.y = columns_add_field(columns, name_or_null(plan, "other_field"));
  if (aggregate->function) aggregate->in.y = *schema_find(&columns->schema, POSITION_COLUMN);
  if (plan_has(plan, "condition")) {
    const Plan *condition = plan_get(plan, "condition");
    aggregate->in.condition = columns_add_condition(columns, functions_get(functions, condition, "fn"), condition);
  }
  operands_settle(&aggregate->in, aggregate->kind->reads_rows ? NEEDS_NEITHER : NEEDS_X);
}

// A counter's `wrap` has its field's type. A sketch's `error` is a float.
static Word setting_of(const Plan *plan) {
  if (!plan_has(plan, "setting")) return (Word){0};
  const Plan *setting = plan_get(plan, "setting");
  return setting->kind == PLAN_REAL ? (Word){.real = setting->real} : (Word){.integer = setting->integer};
}

static void claim_state(Aggregates *aggregates, Arena *arena, Aggregate *aggregate) {
  const AggregateKind *kind = aggregate->kind;
  const Operands *in = &aggregate->in;
  if (kind->part) {
    const PartKind *part = part_for(kind, in->x.type);
    aggregate->part = summaries_add_part(&aggregates->summaries, part, in, setting_of(aggregate->plan));
    aggregate->part_at = aggregate->part->at;
  }
  if (kind->index)
    aggregate->index = kept_add_index(&aggregates->kept, arena, kind->index, in, max_values_of(aggregate));
  if (plan_flag(aggregate->plan, "carry")) {
    aggregate->carry = summaries_add_part(&aggregates->carries, sample_part_kind, in, (Word){0});
  }
  aggregates->is_inclusive |= aggregate->is_inclusive;
  aggregates->is_evaluated |= kind->evaluate != NULL;
}

static bool keeps_times(const Aggregates *aggregates) {
  if (aggregates->keeping == KEEPING_ALL_VALUES_AND_TIMES || aggregates->columns.position_at) return true;
  for (size_t i = 0; aggregates->keeping == KEEPING_ALL_VALUES && i < aggregates->summaries.part_count; i++) {
    if (aggregates->summaries.parts[i].in.reads_time) return true;
  }
  return false;
}

// The kept columns are those before word `end`.
static void lay_out_kept_rows(Aggregates *aggregates, size_t end) {
  const Columns *columns = &aggregates->columns;
  Kept *kept = &aggregates->kept;
  kept->pool.first_word = !keeps_times(aggregates);
  kept->is_numbered |= kept->has_queues && aggregates->keeping == KEEPING_WHAT_IS_NEEDED;
  for (size_t i = kept->pool.first_word; i < columns->schema.count && columns->fields[i].at < end; i++) {
    kept_add_column(kept, columns->fields[i]);
  }
}

void aggregates_init(Aggregates *aggregates, Arena *arena, const AggregatesSetup *setup) {
  size_t count = setup->plans->count;
  Aggregate *items = ARENA_ARRAY(arena, Aggregate, count);
  *aggregates = (Aggregates){.items = items, .count = count, .keeping = setup->keeping};
  Columns *columns = &aggregates->columns;
  columns_init(columns, arena, setup->input, count);
  summaries_init(&aggregates->summaries, arena, count);
  summaries_init(&aggregates->carries, arena, count);
  kept_init(&aggregates->kept, arena, count, setup->input->count + 2 + count, setup->input->words + 1 + count);
  for (size_t i = 0; i < count; i++) {
    items[i] = aggregate_from_plan(aggregates, &setup->plans->items[i], setup);
    items[i].original = &items[i];
    items[i].bit = UINT64_C(1) << min_size(i, 63);
    if (items[i].function && !columns->position_at) columns_add_whole_row(columns);
  }
  for (size_t i = 0; i < count; i++) {
    if (!needs_kept_rows(aggregates, &items[i])) continue;
    claim_columns(columns, &items[i], setup->functions);
    aggregates->kept.has_queues = true;
  }
  size_t kept_end = columns->schema.words;
  for (size_t i = 0; i < count; i++) {
    claim_columns(columns, &items[i], setup->functions);
    claim_state(aggregates, arena, &items[i]);
  }
  lay_out_kept_rows(aggregates, kept_end);
  summaries_seal(&aggregates->summaries, arena);
  summaries_seal(&aggregates->carries, arena);
}

static void clear_result(const Aggregate *aggregate, Outcome *outcome) {
  const Field *output = &aggregate->output;
  memset(outcome->row + output->at, 0, output->value_words * sizeof(Word));
  if (output->optional) field_set_missing(output, outcome->row);
}

void aggregate_mark_unfit(const Aggregate *original, Outcome *outcome, Reason why) {
  clear_result(original, outcome);
  outcome->valueless = (outcome->unfit ? outcome->valueless : 0) | (why == REASON_MISSING ? original->bit : 0);
  outcome->unfit = &original->output;
  outcome->why_unfit = why;
  *original->has_unfit = true;
}

bool aggregates_evaluate(const Aggregates *aggregates, const Holding *holding, Outcome *outcome, Fault *fault) {
  bool is_good = true;
  for (const Aggregate *aggregate = aggregates->items; aggregate < aggregates->items + aggregates->count; aggregate++) {
    if (!aggregate->kind->evaluate) continue;
    is_good = is_good && aggregate->kind->evaluate(aggregate, holding, outcome, fault);
    if (!is_good) clear_result(aggregate, outcome);
  }
  return is_good;
}

void aggregates_finish(Aggregates *aggregates, Outcome *outcomes, size_t count) {
  summaries_settle(&aggregates->summaries);
  if (aggregates->carries.part_count) summaries_settle(&aggregates->carries);
  for (size_t i = 0; count && i < aggregates->count; i++) {
    const Aggregate *aggregate = &aggregates->items[i];
    if (aggregate->kind->finish) aggregate->kind->finish(aggregate, outcomes, count);
  }
}
