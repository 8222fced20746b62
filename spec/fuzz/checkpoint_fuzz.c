// Saved state, behind its checksum. The data is a list of patches to a good snapshot of every kind of step, which is
// then loaded and, if that succeeds, given more rows and finished.
#include <stdlib.h>

#include "engine/loop.h"
#include "library/pipeline.h"
#include "support.h"

enum { SEED_ROWS = 60, LATER_ROWS = 20 };

typedef struct Patch {
  uint16_t word;
  uint8_t how, unused;
  int32_t value;
} Patch;

typedef struct Trial {
  Arena arena;
  Engine engine;
} Trial;

static void say_nothing(void *context, const char *line) {}
static void ignore(void *owner, bool flag) {}

static Surroundings around = {.console = {.write = say_nothing},
                              .clock.is_manual = true,
                              .on_send = ignore,
                              .on_block = ignore,
                              .wake_descriptor = -1};
static Pipeline *pipeline;
static Buffer saved;

static void push(Engine *engine, const char *source, const char *json) {
  Feed *feed = engine_feed_of(engine, (const Source *)engine_find(engine, &source_step, source));
  Bytes frame = bytes_of(json);
  if (!feed->has_ended && !feed_is_midway(feed)) router_offer(&feed->router, NULL, frame, &engine->context.now);
  loop_turn(engine, moment_read(&around.clock));
}

static void push_rows(Engine *engine, int first, int count) {
  for (int n = first; n < first + count; n++) {
    char text[128];
    Buffer json = {.data = text, .capacity = sizeof text};
    buffer_print(&json, "{\"t\":%d,\"n\":%d,\"k\":\"k%d\",\"x\":%d,\"y\":1,\"cell\":%d,\"frame\":%d}",
                 n * 9 - n % 4 * 11, n, n % 3, n % 7, n % 16, n / 16);
    push(engine, n % 5 ? "left" : "right", text);
  }
}

static void take_transports(void *arena) { around.transports = transports_create(arena, -1); }

static void make_snapshot(void) {
  static Arena arena;
  arena_try(&arena, take_transports, &arena);
  around.messages_left = UINT64_MAX;
  ScriptRequest request = {
      .path = SPEC_FOLDER "/engine/every_step_2.lua", .format = "json", .pushes = true, .takes = true};
  Fault fault;
  pipeline = pipeline_load(&request, &around, true, &fault);
  require(pipeline && pipeline_commit(pipeline, &fault), fault.detail);
  push_rows(&pipeline->engine, 0, SEED_ROWS);
  Archive archive;
  archive_begin_saving(&archive, pipeline->checkpoint, NULL);
  snapshot_save(&pipeline->engine, pipeline_pack_tables(pipeline), NULL, NULL, &archive);
  while (archive_save_pieces(&archive)) continue;
  saved = archive_end_saving(&archive);
  require(!archive.failed, "the snapshot fits the buffers of a checkpoint");
  // Walks through empty windows are cut short, as after a stop: a patched time can make one endless.
  around.stop_asked = true;
  around.stop_seen_at = -SECOND;
}

static void apply(Word *words, size_t count, Patch patch) {
  Word *word = &words[patch.word % count];
  uint64_t value = (uint64_t)(int64_t)patch.value;
  const uint64_t choices[] = {value, word->bits + value, word->bits ^ (value << 32), words[value % count].bits,
                              (uint64_t)TIME_MAX + value};
  word->bits = choices[patch.how % COUNT_OF(choices)];
}

static void build(void *context) {
  Trial *trial = context;
  Fault fault;
  require(
      engine_create(&trial->engine, &trial->arena, pipeline->script.plan, &pipeline->script.functions, &around, &fault),
      fault.detail);
}

static void load_and_finish(Snapshot *snapshot) {
  Trial trial = {0};
  Fault fault;
  require(!arena_try(&trial.arena, build, &trial) && engine_prepare(&trial.engine, &fault), "the engine is built");
  snapshot_match(snapshot, &trial.engine);
  snapshot_mention_changes(snapshot, &trial.engine, false);
  around.clock = (ArrivalClock){.is_manual = true};
  if (snapshot_load(snapshot, &trial.engine, &fault)) {
    push_rows(&trial.engine, SEED_ROWS, LATER_ROWS);
    loop_end_input(&trial.engine);
    for (Turn turn = TURN_BUSY; turn != TURN_DONE && turn != TURN_FAILED;)
      turn = loop_turn(&trial.engine, moment_read(&around.clock));
  }
  engine_close(&trial.engine);
  arena_release(&trial.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!pipeline) make_snapshot();
  size_t bytes = saved.size;
  Word *words = memcpy(malloc(bytes), saved.data, bytes);
  for (Patch patch; size >= sizeof patch; data += sizeof patch, size -= sizeof patch) {
    apply(words, bytes / sizeof(Word), *(Patch *)memcpy(&patch, data, sizeof patch));
  }
  Snapshot snapshot = {.mapped = {.index.body = {(const char *)words, bytes}, .version = STATE_FORMAT}};
  if (snapshot_read(&snapshot)) {
    script_restore_state(&pipeline->script, snapshot.tables, &(Fault){0});
    load_and_finish(&snapshot);
  }
  snapshot_free(&snapshot);
  free(words);
  return 0;
}
