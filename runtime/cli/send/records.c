// Plays a file of records. lua/weir/tools/send.lua looks at its start, and says how to read it.
#include "cli/send/player.h"
#include "codec/leaves.h"
#include "codec/write/json_text.h"
#include "row/time_text.h"

enum { HEAD_BYTES = 1 << 20 };

#define HEAD_PATIENCE (200 * MILLISECOND)  // how long to wait for the rest of the head from a pipe

typedef struct Playing {
  Player *player;
  Bytes head;             // what was looked at and is not yet decoded
  const Plan *time_plan;  // `path`, `unit` and `format` of the records' own time
  int64_t time;           // of the last record that had one
  Buffer json;            // no room if the messages are msgpack
} Playing;

static bool read_on(void *context, Buffer *into) {
  Playing *playing = context;
  if (!tap_goes_on(&playing->player->tap)) return false;
  if (!playing->head.size) return tap_read(&playing->player->tap, into);
  size_t size = min_size(playing->head.size, into->capacity - into->size);
  buffer_append(into, (Bytes){playing->head.data, size});
  playing->head = (Bytes){playing->head.data + size, playing->head.size - size};
  return true;
}

static bool is_at(const Leaf *leaf, const Plan *path) {
  bool is_same = leaf->depth == path->count;
  for (size_t i = 0; is_same && i < path->count; i++) {
    const Value *step = &leaf->path[i];
    is_same = path->items[i].kind == PLAN_TEXT
                  ? step->kind == VALUE_TEXT && bytes_equal(step->text, path->items[i].text)
                  : step->kind == VALUE_INTEGER && step->integer == path->items[i].integer;
  }
  return is_same;
}

static void note_time(void *context, const Leaf *leaf) {
  Playing *playing = context;
  if (!is_at(leaf, plan_get(playing->time_plan, "path"))) return;
  const char *format = plan_text(playing->time_plan, "format");
  Value value = leaf->value;
  Instant instant;
  if (format && value.kind == VALUE_TEXT && time_from_text(value.text, format, NULL, &instant)) {
    value = (Value){VALUE_INSTANT, .instant = instant};
  }
  Field field = {"", TYPE_TIME, .value_words = 1, .unit = plan_int(playing->time_plan, "unit", SECOND)};
  Word cell;
  Fault fault;
  if (field_store(&field, &cell, &value, &fault)) playing->time = cell.integer;
}

static void ignore_record(void *context) {}

static void refuse_record(void *context, const Fault *fault, Bytes record) {
  Tap *tap = &((Playing *)context)->player->tap;
  if (tap_goes_on(tap)) tap_refuse(tap, fault);  // else a stop or limit cut the record short
}

static void play_record(void *context, Bytes packed) {
  Playing *playing = context;
  Tap *tap = &playing->player->tap;
  if (!tap_goes_on(tap)) return;
  if (playing->time_plan->count)
    leaves_visit_record(&(LeafVisitor){ignore_record, note_time, .context = playing}, packed);
  Bytes payload = packed;
  if (playing->json.capacity) {
    Cursor cursor = cursor_of(packed);
    buffer_truncate(&playing->json, 0);
    if (!json_write_packed(&playing->json, &cursor) || playing->json.overflowed) {
      tap_refuse(tap, &(Fault){REASON_TYPE, "a record has bytes that JSON cannot hold; msgpack can"});
      return;
    }
    payload = buffer_bytes(&playing->json);
  }
  tap->taken++;
  player_play(playing->player, &(Message){.frames = &payload, .frame_count = 1, .arrival = playing->time});
}

static Bytes read_head(Tap *tap) {
  Buffer head = station_buffer(tap->station, HEAD_BYTES);
  if (!tap_read(tap, &head)) return (Bytes){0};
  if (!tap->channel->inlet->size) tap->deadline = clock_steady() + HEAD_PATIENCE;
  while (tap_read(tap, &head)) continue;
  tap->deadline = TIME_MAX;
  return buffer_bytes(&head);
}

static void play_as_planned(Playing *playing, const Plan *reading) {
  const SendCall *call = playing->player->call;
  Station *station = playing->player->tap.station;
  if (call->format && strcmp(call->format, "json") == 0) {
    playing->json = station_buffer(station, (uint64_t)JSON_TEXT_GROWTH * station->context.message_limit);
  }
  playing->time_plan = plan_get(reading, "time");
  RecordReader reader = {.format = plan_text(reading, "format"),
                         .message_limit = station->context.message_limit,

                         .text_columns = plan_get(reading, "text_columns"),
                         .read = read_on,
                         .record = play_record,
                         .reject = refuse_record,
                         .context = playing};
  Fault fault;
  if (!records_read(&reader, &fault) && tap_goes_on(&playing->player->tap)) station_fail(station, &fault);
}

void player_play_records(Player *player) {
  const SendCall *call = player->call;
  Playing playing = {.player = player, .head = read_head(&player->tap)};
  if (!playing.head.size || !station_goes_on(player->tap.station)) return;
  Tool tool;
  Fault fault;
  const Plan *start = PLAN_OF(plan_of_bytes("bytes", playing.head), plan_of_flag("is_cut", !player->tap.has_ended),
                              plan_of_flag("needs_time", call->speed > 0), plan_of_text("time", call->time_field));
  const Plan *reading = tool_open(&tool, "send", start, &fault) ? tool_call(&tool, "reading", NULL, &fault) : NULL;
  if (reading) {
    play_as_planned(&playing, reading);
  } else {
    fault_prefix(&fault, "%s: ", channel_text(player->tap.channel));
    station_misuse(player->tap.station, &fault);
  }
  tool_close(&tool);
}
