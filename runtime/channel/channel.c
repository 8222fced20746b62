#include "channel/channel.h"

#include <inttypes.h>

#include "channel/halves.h"
#include "codec/codec.h"
#include "connector/spool/named.h"
#include "connector/spool/spool.h"

enum { WRITE_BYTES = 64 * 1024 };

#define WAIT_NOTICE_AFTER (500 * MILLISECOND)
#define WAIT_NOTICE_EVERY (60 * SECOND)
#define DRAIN_SLICE (100 * MILLISECOND)  // how soon a drain notices a stop
#define DRAIN_PATIENCE SECOND            // for a sink that may not wait

// A read lands just after the unfinished record at the buffer's start. AMD's processors copy ten times slower to a
// place that is 1 to 31 bytes further into its page than the source is, so the buffer does not start with a page.
static Buffer read_buffer(const ConnectorSetup *setup) {
  enum { OFFSET = 64 };
  Buffer buffer = padded_buffer(setup->arena, (uint64_t)setup->message_limit + INPUT_CHUNK_BYTES + OFFSET);
  return (Buffer){.data = buffer.data + OFFSET, .capacity = buffer.capacity - OFFSET};
}

static void create_inlet(Channel *channel, const ConnectorSetup *setup) {
  channel->inlet = inlet_create(setup);
  if (channel->is_stream) channel->bytes = read_buffer(setup);
  if (!plan_has(setup->plan, "gatherer")) return;
  channel->gatherer =
      gatherer_wrap(setup, plan_get(setup->plan, "gatherer"), channel->context->around->journal, channel->inlet);
  channel->inlet = &channel->gatherer->inlet;
}

static void create_outlet(Channel *channel, const ConnectorSetup *setup) {
  channel->outlet = outlet_create(setup);
  if (channel->is_file) channel->bytes = arena_buffer(setup->arena, WRITE_BYTES);
  if (!channel->outlet->backlog) return;
  if (plan_has(setup->plan, "batches"))
    channel->outlet = halves_wrap(setup->arena, plan_get(setup->plan, "batches"), channel->outlet);
  ConnectorSetup spooling = *setup;
  spooling.plan = plan_get(setup->plan, "spool");
  channel->has_spool = spooling.plan->kind != PLAN_NIL;
  if (channel->has_spool) channel->outlet = spool_wrap(&spooling, channel->outlet);
  if (!channel->has_spool && plan_flag(channel->plan, "has_batches")) sent_rows_init(&channel->sent_rows, setup->arena);
}

static void hear_refusal(void *context, Bytes topic, Bytes payload, const Fault *fault) {
  Channel *channel = context;
  if (channel->context->on_refusal) channel->context->on_refusal(channel->context, channel, payload, fault);
}

// The connector points back at its channel, which a reload moves.
static void bind_connector(Channel *channel) {
  if (channel->gatherer) channel->gatherer->unread = &channel->bytes;
  if (channel->outlet) channel->outlet->refusals = (Refusals){hear_refusal, channel};
}

static void create_connector(void *argument) {
  Channel *channel = argument;
  const Context *context = channel->context;
  ConnectorSetup setup = {.arena = &channel->arena,
                          .plan = plan_get(channel->plan, "connector"),
                          .transports = context->around->transports,
                          .console = &context->around->console,
                          .message_limit = context->message_limit,
                          .state_directory = context->around->state_directory};
  if (setup.plan->kind == PLAN_NIL) return;
  (plan_flag(channel->plan, "is_input") ? create_inlet : create_outlet)(channel, &setup);
  bind_connector(channel);
}

static void reset(Channel *channel, Context *context, const Plan *plan) {
  *channel = (Channel){.plan = plan,
                       .context = context,
                       .number = plan_optional_size(plan, "number"),
                       .is_stream = plan_flag(plan, "is_stream"),
                       .is_optional = plan_flag(plan, "is_optional")};
  channel->is_file = channel->is_stream && (plan_flag(plan, "is_input") || !plan_flag(plan, "is_live"));
}

void channel_create(Channel *channel, Context *context, const Plan *plan, const Arena *parent) {
  reset(channel, context, plan);
  channel->arena.escape = parent->escape;
  create_connector(channel);
  channel->arena.escape = NULL;
}

bool channel_open(Channel *channel, bool is_resuming, Fault *fault) {
  if (channel->is_open) return true;
  arena_commit(&channel->arena);
  if (channel->inlet && !channel->inlet->open(channel->inlet, fault)) return false;
  if (channel->has_spool) {
    spool_follow_rename(plan_get(plan_get(channel->plan, "connector"), "spool"),
                        channel->context->around->state_directory, plan_get(channel->plan, "spool_names"));
  }
  bool keeps_contents = is_resuming || plan_flag(channel->plan, "is_appended");
  if (channel->outlet && !channel->outlet->open(channel->outlet, keeps_contents, fault)) return false;
  channel->is_open = true;
  return true;
}

void channel_close(Channel *channel) {
  if (channel->inlet) channel->inlet->close(channel->inlet);
  if (channel->outlet) channel->outlet->close(channel->outlet);
  resend_end(&channel->resend);
  arena_release(&channel->arena);
  *channel = (Channel){.plan = channel->plan, .context = channel->context};
}

bool channel_renew(Channel *channel, Fault *fault) {
  channel_close(channel);
  reset(channel, channel->context, channel->plan);
  return !arena_try(&channel->arena, create_connector, channel) || fault_set(fault, REASON_ERROR, "out of memory");
}

void channel_swap(Channel *a, Channel *b) {
  Channel old_a = *a, old_b = *b;
  *a = old_b;
  a->plan = old_a.plan;
  a->number = old_a.number;
  a->context = old_a.context;
  *b = old_a;
  b->plan = old_b.plan;
  b->number = old_b.number;
  b->context = old_b.context;
  bind_connector(a);
  bind_connector(b);
}

// Sending -------------------------------------------------------------------------------------------------------------

static void mention_wait(Channel *channel, const char *sender, int64_t since) {
  int64_t now = clock_steady();
  if (now - since < WAIT_NOTICE_AFTER || now < channel->quiet_until) return;
  channel->quiet_until = now + WAIT_NOTICE_EVERY;
  console_say(channel->context->host.console,
              "%s is waiting for %s, whose peer is slow or away; the sources are held back", sender,
              channel_text(channel));
}

static Delivery send_waiting(Channel *channel, const char *sender, Bytes topic, Bytes payload, Fault *fault) {
  Outlet *outlet = channel->outlet;
  Surroundings *around = channel->context->around;
  int64_t since = clock_steady();
  Delivery delivery = DELIVERY_FULL;
  while (delivery == DELIVERY_FULL && !context_is_overdue(channel->context)) {
    Watch watch;
    watch.count = 0;
    watch.deadline =
        min_i64(context_stop_deadline(channel->context), max_i64(since + WAIT_NOTICE_AFTER, channel->quiet_until));
    if (outlet->watch) outlet->watch(outlet, &watch, true);
    if (around->on_hold) around->on_hold(around->owner, &watch);
    context_await_peer(channel->context, &watch);
    mention_wait(channel, sender, since);
    bool is_sound = !outlet->service || outlet->service(outlet, fault);
    delivery = is_sound ? outlet->send(outlet, topic, payload, fault) : DELIVERY_FAILED;
  }
  moment_hold_back(&around->clock, clock_steady() - since);
  bool is_last_chance = delivery == DELIVERY_FULL && channel->has_spool && around->journal &&
                        around->journal->coverage == COVERS_SOME && !channel->context->is_abandoned;
  if (!is_last_chance) return delivery;
  spool_take_all(outlet, true);
  return outlet->send(outlet, topic, payload, fault);
}

// Whether output is dropped: it was made before a crash, or will be made by the next run.
static bool is_muted(const Channel *channel) { return channel->resend.is_muted || channel->context->is_abandoned; }

// Writes the journal before any output leaves, so that a replay has the input that caused the output.
static void commit_journal(const Channel *channel) {
  if (channel->context->around->journal) journal_commit(channel->context->around->journal);
}

static void fail(Channel *channel, const char *sender, const Fault *fault) {
  if (!channel->is_optional) {
    context_fail(channel->context, sender, fault);
  } else if (clock_steady() >= channel->quiet_until) {
    channel->quiet_until = clock_steady() + WAIT_NOTICE_EVERY;
    console_say(channel->context->host.console, "rejects are counted, but not kept until this is mended: %s",
                fault->detail);
  }
}

static Delivery deliver(Channel *channel, const char *sender, Bytes topic, Bytes payload, bool may_wait, Fault *fault) {
  const Surroundings *around = channel->context->around;
  if (is_muted(channel)) return DELIVERY_SENT;
  commit_journal(channel);
  if (!channel->outlet) {
    if (around->on_output) around->on_output(around->owner, sender, topic, payload);
    return DELIVERY_SENT;
  }
  around->on_send(around->owner, true);
  Delivery delivery = channel->outlet->send(channel->outlet, topic, payload, fault);
  if (delivery == DELIVERY_FULL && may_wait) {
    around->on_block(around->owner, true);
    delivery = send_waiting(channel, sender, topic, payload, fault);
    around->on_block(around->owner, false);
  }
  around->on_send(around->owner, false);
  if (delivery == DELIVERY_FAILED) fail(channel, sender, fault);
  if (delivery != DELIVERY_FULL) return delivery;
  fault_set(fault, REASON_UNDELIVERED, "%s %s", channel_text(channel),
            may_wait ? "had not taken it when the run ended" : "has no peer with room for it");
  return is_muted(channel) ? DELIVERY_SENT : DELIVERY_FULL;
}

Delivery channel_send(Channel *channel, const char *sender, Bytes topic, Bytes payload, bool may_wait, Fault *fault) {
  Journal *journal = channel->context->around->journal;
  Delivery delivery = DELIVERY_SENT;
  if (journal && resend_is_settled(&channel->resend, &delivery, fault)) return delivery;
  delivery = deliver(channel, sender, topic, payload, may_wait, fault);
  if (journal) resend_note(&channel->resend, journal, channel->number, delivery, fault);
  if (delivery == DELIVERY_FAILED && channel->is_optional) channel->context->around->unkept_rejects++;
  return delivery;
}

static void write_through(Channel *channel, Bytes bytes) {
  Fault fault;
  Delivery delivery = deliver(channel, "output", (Bytes){0}, bytes, true, &fault);
  for (size_t i = 0; delivery == DELIVERY_FAILED && channel->is_optional && i < bytes.size; i++) {
    channel->context->around->unkept_rejects += bytes.data[i] == '\n';
  }
  if (delivery == DELIVERY_FULL) {
    fault_set(&fault, REASON_ERROR, "its reader has stalled, and the last rows were not written");
    context_fail(channel->context, channel_text(channel), &fault);
  }
}

void channel_flush(Channel *channel) {
  Outlet *outlet = channel->outlet;
  if (!outlet || !channel->is_open) return;
  if (channel->bytes.size) write_through(channel, buffer_bytes(&channel->bytes));
  buffer_truncate(&channel->bytes, 0);
  Fault fault;
  if (outlet->flush && !outlet->flush(outlet, &fault)) fail(channel, "output", &fault);
}

bool channel_write_record(Channel *channel, int64_t row_time, Bytes record, Fault *fault) {
  if (is_muted(channel)) return true;
  commit_journal(channel);
  Delivery delivery = channel->outlet->send_record(channel->outlet, row_time, record, fault);
  if (delivery == DELIVERY_FAILED) context_fail(channel->context, "output", fault);
  return delivery != DELIVERY_REFUSED;
}

void channel_set_header(Channel *channel, Bytes header, bool is_new) {
  Outlet *outlet = channel->outlet;
  Fault fault;
  if (outlet->set_header && !outlet->set_header(outlet, header, is_new, &fault)) fail(channel, "output", &fault);
}

void channel_write(Channel *channel, Bytes bytes) {
  if (is_muted(channel)) return;
  if (bytes.size > channel->bytes.capacity - channel->bytes.size) channel_flush(channel);
  if (bytes.size > channel->bytes.capacity) {
    write_through(channel, bytes);
  } else {
    buffer_append(&channel->bytes, bytes);
  }
}

void channel_write_whole(Channel *channel, const Bytes *parts, size_t count) {
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += parts[i].size;
  if (size > channel->bytes.capacity - channel->bytes.size) channel_flush(channel);
  for (size_t i = 0; i < count; i++) channel_write(channel, parts[i]);
}

bool channel_service(Channel *channel) {
  Fault fault;
  if (!channel->outlet || !channel->outlet->service || channel->outlet->service(channel->outlet, &fault)) return true;
  return context_fail(channel->context, channel_text(channel), &fault);
}

bool channel_has_place(const Channel *channel) {
  const Outlet *outlet = channel->outlet;
  return outlet && (outlet->count_taken || (outlet->persist && !outlet->is_pipe));
}

bool channel_store(Channel *channel, Fault *fault) {
  return !channel->has_spool || spool_store(channel->outlet, fault);
}

bool channel_sync(Channel *channel, Fault *fault) {
  Outlet *outlet = channel->outlet;
  return !outlet || !outlet->sync || outlet->sync(outlet, fault) || channel->is_optional;
}

void channel_reopen(Channel *channel) {
  Fault fault;
  if (!channel->outlet || !channel->outlet->reopen || channel->outlet->reopen(channel->outlet, &fault)) return;
  console_say(channel->context->host.console, "the file that was open stays so: %s", fault.detail);
}

uint64_t channel_drain(Channel *channel, bool may_wait) {
  Outlet *outlet = channel->outlet;
  if (!channel->is_open || !outlet || !outlet->drain) return 0;
  // A spool loses nothing, and gives up by itself once its peer stops taking messages.
  int64_t since = clock_steady(), patience = may_wait || outlet->is_durable ? TIME_MAX : since + DRAIN_PATIENCE;
  uint64_t left = 0;
  while ((left = outlet->drain(outlet, clock_steady() + DRAIN_SLICE)) && channel_service(channel) &&
         clock_steady() < min_i64(patience, context_stop_deadline(channel->context))) {
    if (may_wait && !outlet->is_durable) mention_wait(channel, "the last output", since);
    context_await_peer(channel->context, &(Watch){.deadline = 0});
  }
  channel_service(channel);  // a broker's refusal shows only there
  if (outlet->is_durable || left <= channel->written_off) return 0;
  channel->context->was_cut_short |= may_wait;
  left -= channel->written_off;
  channel->written_off += left;
  return sent_rows_in_latest(&channel->sent_rows, left);
}
