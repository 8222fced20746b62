#include "state/heirs.h"

#include <assert.h>
#include <inttypes.h>

#include "step/keys.h"

// Sets of traits, as bits.
enum { OPTIONS = 1 << TRAIT_OPTIONS, SOURCES = 1 << TRAIT_SOURCES, SINKS = 1 << TRAIT_SINKS };

// What a step must share with a record besides its signature, from the surest sign that it is the same step to the
// weakest. A step that shares none of them is taken for a new one.
static const unsigned LIKENESSES[] = {OPTIONS | SOURCES | SINKS, SOURCES | SINKS, OPTIONS | SINKS, SINKS,
                                      OPTIONS | SOURCES,         SOURCES,         OPTIONS};

// In format 1 the signature covers all options. Its only other trait is the step's place, held in TRAIT_SOURCES.
static const unsigned FORMAT_1_LIKENESSES[] = {SOURCES, 0};

// Which step a record is for ------------------------------------------------------------------------------------------

typedef struct Candidate {
  const Plan *plan;
  uint64_t traits[TRAIT_COUNT];
  bool has_claim;
} Candidate;

static uint64_t hash_of(const Plan *text) { return XXH3_64bits(text->text.data, text->text.size); }

static Candidate candidate_of(const Snapshot *snapshot, const Plan *plan) {
  Candidate candidate = {.plan = plan, .has_claim = !snapshot_covers(plan)};
  for (Trait trait = 0; trait < TRAIT_COUNT; trait++) candidate.traits[trait] = snapshot_trait(plan, trait);
  if (snapshot_is_format_1(snapshot) && plan_has(plan, "format_1_signature")) {
    candidate.traits[TRAIT_SIGNATURE] = hash_of(plan_get(plan, "format_1_signature"));
    candidate.traits[TRAIT_SOURCES] = hash_of(plan_get(plan, "format_1_place"));
  }
  return candidate;
}

static bool are_alike(const uint64_t *a, const uint64_t *b, unsigned likeness) {
  for (Trait trait = 0; trait < TRAIT_COUNT; trait++) {
    if ((trait == TRAIT_SIGNATURE || likeness >> trait & 1) && a[trait] != b[trait]) return false;
  }
  return true;
}

static bool is_free_and_like(const SnapshotRecord *record, const Candidate *model, unsigned likeness) {
  return !record->claimant && are_alike(record->traits, model->traits, likeness);
}

// Pairs the unmatched steps and records that are like `model`, in their order. It does so only if there are as many
// steps as records: otherwise it would have to guess, and could give one step the windows of another.
static void claim_like(Snapshot *snapshot, Candidate *all, size_t count, Candidate model, unsigned likeness) {
  size_t records = 0, candidates = 0;
  for (size_t i = 0; i < snapshot->count; i++) records += is_free_and_like(&snapshot->records[i], &model, likeness);
  for (size_t i = 0; i < count; i++)
    candidates += !all[i].has_claim && are_alike(all[i].traits, model.traits, likeness);
  SnapshotRecord *record = snapshot->records;
  for (Candidate *candidate = all; records == candidates && candidate < all + count; candidate++) {
    if (candidate->has_claim || !are_alike(candidate->traits, model.traits, likeness)) continue;
    while (!is_free_and_like(record, &model, likeness)) record++;
    record->claimant = candidate->plan;
    candidate->has_claim = true;
  }
}

static void claim_all(Snapshot *snapshot, Candidate *all, const Plan *plans, const unsigned *likenesses,
                      size_t likeness_count) {
  for (size_t i = 0; i < plans->count; i++) all[i] = candidate_of(snapshot, &plans->items[i]);
  for (const unsigned *likeness = likenesses; likeness < likenesses + likeness_count; likeness++) {
    for (size_t i = 0; i < plans->count; i++) {
      if (!all[i].has_claim) claim_like(snapshot, all, plans->count, all[i], *likeness);
    }
  }
}

// Whether it fits -----------------------------------------------------------------------------------------------------

static bool has_room(SnapshotRecord *record, const Step *step) {
  for (const Meter *meter = step->meters; meter < step->meters + step->meter_count; meter++) {
    for (const SavedGauge *gauge = record->gauges; gauge < record->gauges + record->gauge_count; gauge++) {
      if (!meter->used || meter->can_spill || gauge->used <= meter->bound ||
          !bytes_equal(gauge->name, bytes_of(meter->name)))
        continue;
      return fault_set(&record->misfit, REASON_ERROR, "it now has room for %zu in `%s`, and held %" PRIu64,
                       meter->bound, meter->name, gauge->used);
    }
  }
  return true;
}

// Whether the step's key fields can hold all the saved keys. A join never holds a key with a missing field, so there it
// does not matter whether the field is optional.
static bool keys_fit(SnapshotRecord *record, const Step *step) {
  const Plan *names = plan_get(step->plan, "key_fields");
  size_t port = max_size(step->input_count, 1) - 1;
  const Schema *schema = step->input_count ? step->inputs[port].schema : step->schema;
  for (const Plan *name = names->items; name < names->items + names->count; name++) {
    Field field = *schema_find(schema, name->text.data);
    field.optional |= plan_has(step->plan, "key");
    if (saved_field_serves(schema_find(step->input_count ? &record->inputs[port] : &record->output, field.name),
                           &field))
      continue;
    return fault_set(&record->misfit, REASON_ERROR, "its key `%s` has become narrower, or can no longer be missing",
                     field.name);
  }
  return true;
}

static bool schemas_equal(const Schema *a, const Schema *b) {
  for (size_t i = 0; a->count == b->count && i < a->count; i++) {
    const Field *x = &a->fields[i], *y = &b->fields[i];
    if (strcmp(x->name, y->name) != 0 || !saved_field_serves(x, y) || !saved_field_serves(y, x)) return false;
  }
  return a->count == b->count;
}

// Checks that an edit to a join or union would not hand the saved rows of one side to the other.
static bool sides_fit(SnapshotRecord *record, const Step *step) {
  if (step->input_count < 2) return true;
  uint64_t left = snapshot_trait(step->plan, TRAIT_LEFT), right = snapshot_trait(step->plan, TRAIT_RIGHT);
  if (left != right && left == record->traits[TRAIT_RIGHT] && right == record->traits[TRAIT_LEFT]) {
    return fault_set(&record->misfit, REASON_ERROR, "its two sides have changed places");
  }
  return step->inputs[0].from != step->inputs[1].from || schemas_equal(&record->inputs[0], &record->inputs[1]) ||
         fault_set(&record->misfit, REASON_ERROR, "its two sides have become one stream");
}

static bool has_its_senders(SnapshotRecord *record, const Snapshot *snapshot, const Step *step) {
  const Step *owner = step->marks ? step->keys->senders->keys->step : NULL;
  return !owner || snapshot_record_of(snapshot, owner->plan) ||
         fault_set(&record->misfit, REASON_ERROR, "its senders' clocks start afresh");
}

static bool fits(SnapshotRecord *record, const Snapshot *snapshot, const Step *step) {
  if (!step->kind->persist) return true;
  if (!has_room(record, step) || !has_its_senders(record, snapshot, step)) return false;
  return snapshot_is_format_1(snapshot) || (keys_fit(record, step) && sides_fit(record, step));
}

static SnapshotRecord *record_claimed_by(const Snapshot *snapshot, const Plan *plan) {
  for (size_t i = 0; i < snapshot->count; i++) {
    if (snapshot->records[i].claimant == plan) return &snapshot->records[i];
  }
  return NULL;
}

// Makes each record's claimant its heir, if the record fits. It goes in the order of the steps, as whether one fits may
// depend on those above it. Returns how many records with state have no heir.
static size_t name_heirs(Snapshot *snapshot, const Engine *engine) {
  for (size_t i = 0; i < engine->step_count; i++) {
    SnapshotRecord *record = record_claimed_by(snapshot, engine->steps[i]->plan);
    if (record && !record->misfit.detail[0] && fits(record, snapshot, engine->steps[i]))
      record->heir = record->claimant;
  }
  for (size_t i = 0; i < engine->channel_count; i++) {
    SnapshotRecord *record = record_claimed_by(snapshot, engine->channels[i].plan);
    if (record) record->heir = record->claimant;
  }
  size_t orphans = 0;
  for (size_t i = 0; i < snapshot->count; i++) orphans += snapshot->records[i].has_state && !snapshot->records[i].heir;
  return orphans;
}

size_t snapshot_match(Snapshot *snapshot, const Engine *engine) {
  if (!snapshot->count) return 0;
  const Plan *steps = plan_get(engine->plan, "steps"), *channels = plan_get(engine->plan, "channels");
  Candidate candidates[max_size(max_size(steps->count, channels->count), 1)];
  if (snapshot_is_format_1(snapshot)) {
    claim_all(snapshot, candidates, steps, FORMAT_1_LIKENESSES, COUNT_OF(FORMAT_1_LIKENESSES));
  } else {
    claim_all(snapshot, candidates, steps, LIKENESSES, COUNT_OF(LIKENESSES));
  }
  claim_all(snapshot, candidates, channels, (unsigned[]){SOURCES, 0}, 2);
  return name_heirs(snapshot, engine);
}

void snapshot_match_as(Snapshot *snapshot, const Snapshot *earlier, const Engine *engine) {
  assert(snapshot->count == earlier->count);
  for (size_t i = 0; i < snapshot->count; i++) {
    snapshot->records[i].claimant = earlier->records[i].claimant;
    snapshot->records[i].misfit = earlier->records[i].misfit;
    if (!earlier->records[i].heir) snapshot->records[i].held = earlier->records[i].held;
  }
  name_heirs(snapshot, engine);
}

bool snapshot_is_exact(const Snapshot *snapshot, const Engine *engine) {
  size_t count = 0;
  for (size_t i = 0; i < engine->step_count + engine->channel_count; i++) {
    const Plan *plan = i < engine->step_count ? engine->steps[i]->plan : engine->channels[i - engine->step_count].plan;
    if (!snapshot_covers(plan)) continue;
    const SnapshotRecord *record = snapshot_record_of(snapshot, plan);
    if (!record || record != &snapshot->records[count++]) return false;
    if (!snapshot_is_format_1(snapshot) && record->traits[TRAIT_WHOLE] != snapshot_trait(plan, TRAIT_WHOLE))
      return false;
  }
  return count == snapshot->count;
}

// What the user is told -----------------------------------------------------------------------------------------------

typedef struct Telling {
  FateListener listen;
  void *context;
  Fault sentence;  // only its text is used
} Telling;

#define TELL(telling, name, fate, ...)                         \
  (fault_set(&(telling)->sentence, REASON_ERROR, __VA_ARGS__), \
   (telling)->listen((telling)->context, (name), (fate), (telling)->sentence.detail))

static bool was_held(const SnapshotRecord *record, Bytes need) {
  Archive holdings = record->holdings;
  for (Bytes name = {0}; archive_has_more(&holdings);) {
    archive_bytes(&holdings, &name);
    if (bytes_equal(name, need)) return true;
  }
  return false;
}

// `needs` lists what must have been held, each as a list of the names that it may have had.
static bool was_all_held(const SnapshotRecord *record, const Plan *needs) {
  for (const Plan *names = needs->items; names < needs->items + needs->count; names++) {
    bool is_met = false;
    for (size_t i = 0; i < names->count; i++) is_met |= was_held(record, names->items[i].text);
    if (!is_met) return false;
  }
  return true;
}

static void tell_of_new_aggregates(Telling *telling, const SnapshotRecord *record, const Step *step) {
  const Plan *needs = plan_get(step->plan, "needs");
  for (const Plan *need = needs->items; need < needs->items + needs->count; need++) {
    if (was_all_held(record, need)) continue;
    TELL(telling, bytes_of(step->name), FATE_KEPT_IN_PART,
         "`%s` of %s (%s) starts at the edit: it sees only the rows from then on", need->key, step->name,
         plan_text(step->plan, "where"));
  }
}

static void tell_of_new_fields(Telling *telling, const Schema *saved, const Schema *schema, const Step *step) {
  schema = schema_as_seen(schema);
  for (const Field *field = schema->fields; field < schema->fields + schema->count; field++) {
    const Field *before = schema_find(saved, field->name);
    if (saved_field_serves(before, field) || (!before && field->optional)) continue;
    TELL(telling, bytes_of(step->name), FATE_KEPT_IN_PART,
         "%s (%s) holds rows from before the edit; where one has no `%s` that fits, that is %s", step->name,
         plan_text(step->plan, "where"), field->name, field->optional ? "missing" : "zero, false or empty");
  }
}

static void tell_of_kept(Telling *telling, const SnapshotRecord *record, const Step *step) {
  TELL(telling, bytes_of(step->name), FATE_KEPT, "%s (%s) keeps its state (keys and rows: %" PRIu64 ")", step->name,
       plan_text(step->plan, "where"), record->held);
  if (!record->held || record->body.is_format_1) return;
  tell_of_new_aggregates(telling, record, step);
  if (step->kind == &source_step) tell_of_new_fields(telling, &record->output, step->schema, step);
  for (size_t port = 0; plan_flag(step->plan, "holds_rows") && port < step->input_count; port++) {
    tell_of_new_fields(telling, &record->inputs[port], step->inputs[port].schema, step);
  }
}

void snapshot_list_fates(const Snapshot *snapshot, const Engine *engine, bool was_emptied, FateListener listen,
                         void *context) {
  Telling telling = {.listen = listen, .context = context};
  for (const SnapshotRecord *record = snapshot->records; record < snapshot->records + snapshot->count; record++) {
    if (record->heir || !record->held) continue;
    TELL(&telling, record->name, FATE_DROPPED, "%.*s has changed or gone, so %s (keys and rows: %" PRIu64 ")",
         (int)record->name.size, record->name.data,
         was_emptied ? "it has ended as at the end of input" : "what it held is dropped", record->held);
  }
  for (size_t i = 0; i < engine->step_count; i++) {
    const Step *step = engine->steps[i];
    if (!snapshot_covers(step->plan) || !snapshot_step_has_state(step)) continue;
    const SnapshotRecord *record = record_claimed_by(snapshot, step->plan);
    const char *change = snapshot_is_format_1(snapshot)
                             ? "it is new or has changed, and the state of weir 0.1 outlives no edit"
                             : "it is new, or its kind, key or window has changed";
    if (record && record->heir) {
      tell_of_kept(&telling, record, step);
    } else {
      TELL(&telling, bytes_of(step->name), FATE_AFRESH, "%s (%s) starts afresh: %s", step->name,
           plan_text(step->plan, "where"), record ? record->misfit.detail : change);
    }
  }
}

static void say_fate(void *console, Bytes step_name, Fate fate, const char *text) {
  if (fate != FATE_KEPT) console_say(console, "%s", text);
}

void snapshot_mention_changes(const Snapshot *snapshot, const Engine *engine, bool was_emptied) {
  snapshot_list_fates(snapshot, engine, was_emptied, say_fate, (void *)engine->context.host.console);
}
