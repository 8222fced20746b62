// Ties a pipeline to the run's journal, at the start and after each reload.
#include "base/checksum.h"
#include "library/session.h"

enum { PLACE_BYTES = 4096 + sizeof(Word) };  // the most that an outlet's `persist` writes, and its name

static Gatherer *journaled_gatherer(const Engine *engine, size_t feed) {
  Gatherer *gatherer = engine->channels[feed].gatherer;
  return gatherer && gatherer->journal ? gatherer : NULL;
}

Coverage journaling_coverage(const Engine *engine) {
  size_t sources = 0, journaled = 0, direct = 0;
  for (size_t i = 0; i < engine->feed_count; i++) {
    const Gatherer *gatherer = journaled_gatherer(engine, i);
    sources += !engine->feeds[i].is_static;
    journaled += gatherer != NULL;
    direct += gatherer && gatherer->is_direct;
  }
  if (journaled < sources || journaled == 0) return journaled ? COVERS_SOME : COVERS_NONE;
  return direct ? COVERS_READING : COVERS_ALL;
}

// Inputs --------------------------------------------------------------------------------------------------------------

static uint64_t name_of(const Engine *engine, size_t feed) {
  const Step *first = engine_step(engine, plan_get(engine->channels[feed].plan, "steps")->items);
  return checksum_of(bytes_of(first->name), 0) | 1;
}

// `journal->input_count` if no slot has that name.
static size_t slot_named(const Journal *journal, uint64_t name) {
  size_t slot = 0;
  while (slot < journal->input_count && journal->inputs[slot].name != name) slot++;
  return slot;
}

static bool is_in_script(const Engine *engine, uint64_t name) {
  for (size_t i = 0; i < engine->feed_count; i++) {
    if (journaled_gatherer(engine, i) && name_of(engine, i) == name) return true;
  }
  return false;
}

// If exactly one of the journal's inputs is no longer in the script, and exactly one of the script's is new, that is
// taken for a renamed source, which keeps its slot.
static void follow_rename(Journal *journal, const Engine *engine) {
  size_t gone = 0, come = 0, slot = 0, feed = 0;
  for (size_t i = 0; i < journal->input_count; i++) {
    if (journal->inputs[i].name && !is_in_script(engine, journal->inputs[i].name)) gone++, slot = i;
  }
  for (size_t i = 0; i < engine->feed_count; i++) {
    if (journaled_gatherer(engine, i) && slot_named(journal, name_of(engine, i)) == journal->input_count)
      come++, feed = i;
  }
  if (gone == 1 && come == 1) journal->inputs[slot].name = name_of(engine, feed);
}

// Gives each journaled input a slot. The slots of removed inputs are freed only afterwards: a new input that got one of
// them would read the removed input's entries in a replay.
static bool give_slots(weir *session, Fault *fault) {
  Journal *journal = &session->journal;
  const Engine *engine = session_engine(session);
  bool knows_counts = journal->input_count || journal->log.first == journal->log.end;
  follow_rename(journal, engine);
  for (size_t i = 0; i < engine->feed_count; i++) {
    if (!journaled_gatherer(engine, i)) continue;
    size_t slot = slot_named(journal, name_of(engine, i));
    if (slot == journal->input_count) {
      slot = slot_named(journal, 0);
      if (slot == JOURNAL_MAX_INPUTS)
        return fault_set(fault, REASON_ERROR, "the journal takes at most %d connectors", JOURNAL_MAX_INPUTS);
      journal->input_count += slot == journal->input_count;
      journal->inputs[slot] = (InputPlace){.name = name_of(engine, i), .taken = knows_counts};
    }
    gatherer_attach(journaled_gatherer(engine, i), slot);
  }
  for (InputPlace *place = journal->inputs; place < journal->inputs + journal->input_count; place++) {
    if (!place->name || is_in_script(engine, place->name)) continue;
    if (place_has_unread(place) && (uint16_t)(place->appended + 1 - place->taken)) {
      console_say(&session->around.console,
                  "messages that waited in the journal for a source that it no longer has are dropped");
    }
    *place = (InputPlace){0};
  }
  return true;
}

static void note_timeout(void *context, const TimedOutCall *call) {
  EntryHead head;
  head_begin(&head, ENTRY_TIMEOUT);
  head_put(&head, call->function);
  head_put(&head, call->number);
  journal_note(context, &head, call->detail, (Bytes){0});
}

bool journaling_attach(weir *session, Fault *fault) {
  Journal *journal = &session->journal;
  const Engine *engine = session_engine(session);
  journal->coverage = journaling_coverage(engine);
  if (journal->coverage == COVERS_NONE && journal->input_count == 0) return true;
  script_watch_timeouts(&session->pipeline->script, note_timeout, journal);
  return journal_open(journal, session->options.state_directory, engine->context.message_limit,
                      session->around.wake_descriptor, fault) &&
         give_slots(session, fault);
}

void journaling_resume_inputs(weir *session) {
  const Engine *engine = session_engine(session);
  for (size_t i = 0; i < engine->feed_count && !session->has_resumed_inputs; i++) {
    if (journaled_gatherer(engine, i)) gatherer_resume(journaled_gatherer(engine, i));
  }
  session->has_resumed_inputs = true;
}

// Outputs -------------------------------------------------------------------------------------------------------------

uint64_t journaling_fingerprint(const weir *session) {
  const Engine *engine = session_engine(session);
  uint64_t hash = checksum_of(bytes_of(WEIR_VERSION), script_fingerprint(&session->pipeline->script));
  for (const Channel *channel = engine->channels; channel < engine->channels + engine->channel_count; channel++) {
    if (plan_get(channel->plan, "steps")->count) hash = checksum_of(bytes_of(channel_text(channel)), hash);
  }
  return hash;
}

uint64_t journaling_name(const Channel *output) { return checksum_of(bytes_of(channel_text(output)), 0); }

static void append_place(Buffer *places, const Channel *channel) {
  Outlet *outlet = channel->outlet;
  char bytes[PLACE_BYTES], size[VARINT_MAX_BYTES];
  Archive place = {.data = bytes, .end = sizeof bytes};
  archive_u64(&place, &(uint64_t){journaling_name(channel)});
  if (outlet && outlet->count_taken) {
    archive_u64(&place, &(uint64_t){outlet->count_taken(outlet)});
  } else if (outlet && outlet->persist) {
    outlet->persist(outlet, &place);
  }
  buffer_append(places, (Bytes){size, (size_t)(varint_put(size, place.at) - size)});
  buffer_append(places, (Bytes){bytes, place.at});
}

void journaling_begin(weir *session, bool is_final) {
  Journal *journal = &session->journal;
  Engine *engine = session_engine(session);
  char bytes[16 * PLACE_BYTES];
  Buffer places = {.data = bytes, .capacity = sizeof bytes};
  for (Channel *channel = engine->channels + engine->feed_count; channel < engine->channels + engine->channel_count;
       channel++) {
    resend_begin(&channel->resend);
    if (places.overflowed || plan_flag(channel->plan, "is_report")) continue;
    append_place(&places, channel);
  }
  EntryHead head;
  head_begin(&head, ENTRY_BEGIN);
  head.bytes[head.size++] = (char)is_final;
  head_put(&head, journaling_fingerprint(session));
  journal_append(journal, (Bytes[]){head_bytes(&head), buffer_bytes(&places)}, 2);
  journal->turns_to_absolute = 0;
  journal->was_quiet = false;
}

void journaling_mark_output(weir *session, bool reopens) {
  Engine *engine = session_engine(session);
  bool is_recording = session->journal.health == JOURNAL_WHOLE, is_synced = true;
  engine_flush(engine);
  for (Channel *channel = engine->channels + engine->feed_count; channel < engine->channels + engine->channel_count;
       channel++) {
    if (reopens) channel_reopen(channel);
    if (is_recording) is_synced &= channel_store(channel, &(Fault){0}) && channel_sync(channel, &(Fault){0});
  }
  if (!is_recording) return;
  journaling_begin(session, is_synced && context_has_all_output(&engine->context));
  journal_sync_soon(&session->journal);
}
