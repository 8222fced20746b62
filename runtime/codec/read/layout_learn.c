#include "codec/read/json_scalar.h"
#include "codec/read/layout_stencil.h"

enum {
  MAX_STEPS = 1024,  // about one for each key of each layout
  MAX_OTHERS = 16,   // steps that are tried in turn at one place; past that, parsing is quicker
  // Counted in offers, which are records that fitted no layout.
  LONGEST_PAUSE = 255,
  REVIEW_OFFERS = 2048,
  REST_OFFERS = 65536,
};

static bool can_learn(const Reader *reader) {
  const Paths *paths = &reader->paths;
  for (size_t i = 0; i < paths->count; i++) {
    const Binding *binding = &paths->bindings[i];
    if (binding->meta == META_INDEX || binding->meta == META_PAYLOAD || binding->is_sharing_path || binding->field.type == TYPE_ANY) return false;
  }
  return !paths->unnested && !reader->setup.forgoes_layouts;
}

static Action action_for(const Binding *binding) {
  static const Action actions[] = {[TYPE_INT] = ACTION_INTEGER,
                                   [TYPE_FLOAT] = ACTION_REAL,
                                   [TYPE_BOOL] = ACTION_CONVERT,
                                   [TYPE_STRING] = ACTION_STRING,
                                   [TYPE_TIME] = ACTION_INTEGER, [TYPE_ANY] = ACTION_CONVERT};
  return binding->time_format || binding->counts_days ? ACTION_CONVERT : actions[binding->field.type];
}

Layouts *layouts_create(Reader *reader, bool is_json) {
  Layouts *layouts = ARENA_NEW(reader->setup.arena, Layouts);
  *layouts = (Layouts){.reader = reader, .is_json = is_json};
  if (!is_json) layouts->stencil = stencil_create(reader);
  layouts->capacity = can_learn(reader) ? MAX_STEPS : 0;
  layouts->steps = ARENA_ARRAY(reader->setup.arena, LayoutStep, layouts->capacity);
  layouts->by_field = ARENA_ARRAY(reader->setup.arena, LayoutStep, reader->paths.count);
  for (size_t i = 0; i < reader->paths.count; i++) {
    const Binding *binding = &reader->paths.bindings[i];
    layouts->by_field[i] = (LayoutStep){.action = action_for(binding), .binding = binding};
  }
  return layouts;
}

// One record on its way into the tree.
typedef struct Lesson {
  Layouts *layouts;
  LayoutStep **link;    // where its next step hangs; NULL once there is no room
  LayoutStep **branch;  // where its first new step hangs
  LayoutStep *last;
  const char *constant;  // where the bytes start that no step has yet
  Cursor packed, text;   // the second is for JSON, and follows the first from scalar to scalar
} Lesson;

static bool steps_equal(const LayoutStep *a, const LayoutStep *b) {
  return a->size == b->size && a->bytes[0] == b->bytes[0] && a->bytes[1] == b->bytes[1] && a->action == b->action &&
         a->binding == b->binding;
}

static void follow_or_add(Lesson *lesson, Bytes constant, LayoutStep step) {
  Layouts *layouts = lesson->layouts;
  LayoutStep **link = lesson->link;
  if (!link) return;
  step.size = constant.size;
  step.before = lesson->last;
  step.tag = TAG_UNSEEN;
  memcpy(step.bytes, constant.data, constant.size);
  memset(step.mask, 0xff, constant.size);
  size_t others = 0;
  for (; *link && !steps_equal(*link, &step); link = &(*link)->other) others++;
  if (!*link && layouts->count < layouts->capacity && others < MAX_OTHERS) {
    *link = &layouts->steps[layouts->count++];
    **link = step;
    if (!lesson->branch) lesson->branch = link;
  }
  lesson->last = *link;
  lesson->link = *link ? &(*link)->next : NULL;
}

// Adds the constant bytes up to `value`, and then the step's action.
static void add_step(Lesson *lesson, Bytes value, LayoutStep step) {
  for (; value.data - lesson->constant > STEP_BYTES; lesson->constant += STEP_BYTES) {
    follow_or_add(lesson, (Bytes){lesson->constant, STEP_BYTES}, (LayoutStep){.action = ACTION_NONE});
  }
  follow_or_add(lesson, text_between(lesson->constant, value.data), step);
  lesson->constant = value.data + value.size;
}

static LayoutStep step_for_scalar(const Layouts *layouts, const char *packed_at) {
  for (size_t i = 0; i < layouts->reader->paths.count; i++) {
    const PathNode *node = layouts->by_field[i].binding->node;
    if (node && node->at == packed_at) return layouts->by_field[i];
  }
  return (LayoutStep){.action = ACTION_SKIP};
}

static void learn_value(Lesson *lesson) {
  const char *start = lesson->packed.at;
  bool is_json = lesson->layouts->is_json;
  Token token;
  packed_next(&lesson->packed, &token);
  if (token.kind == TOKEN_SCALAR) {
    Bytes value = is_json ? json_next_scalar(&lesson->text) : text_between(start, lesson->packed.at);
    add_step(lesson, value, step_for_scalar(lesson->layouts, start));
    return;
  }
  for (uint32_t i = 0; i < token.count && lesson->link; i++) {
    if (token.kind == TOKEN_MAP) packed_take(&lesson->packed);
    if (token.kind == TOKEN_MAP && is_json) json_next_scalar(&lesson->text);
    learn_value(lesson);
  }
}

// Whether there was room for all of it.
static bool learn_record(Layouts *layouts) {
  const Reader *reader = layouts->reader;
  Lesson lesson = {layouts, &layouts->first, .constant = reader->raw.data, .packed = cursor_of(reader->packed),
                   .text = cursor_of(reader->raw)};
  learn_value(&lesson);
  Bytes end = {lesson.text.end, 0};
  for (size_t i = 0; i < reader->paths.count; i++) {
    const Binding *binding = &reader->paths.bindings[i];
    if (binding->node && binding->node->at) continue;
    add_step(&lesson, end, (LayoutStep){.action = ACTION_SUPPLY, .binding = binding});
  }
  if (lesson.constant != end.data) add_step(&lesson, end, (LayoutStep){.action = ACTION_NONE});
  if (lesson.last && layouts->is_json) lesson.last->lines = text_line_ends(reader->raw);
  if (!lesson.last && lesson.branch) *lesson.branch = NULL;
  return lesson.last;
}

// A layout is tried at the top of the input too, so it must not fit what would there be a list of records.
static bool is_record_anywhere(const Reader *reader) {
  Cursor packed = cursor_of(reader->packed);
  Token head = {0}, first;
  packed_next(&packed, &head);
  if (head.kind == TOKEN_MAP) return true;
  return head.count && packed_next(&packed, &first) == SCAN_OK &&
         paths_list_is_record(&reader->paths, first.kind == TOKEN_SCALAR);
}

// Starts afresh if the tree is full, as the feed may have moved on; and also rests if under a quarter of the records
// fit, since trying then costs more than it saves.
static void review(Layouts *layouts) {
  uint64_t records = layouts->reader->decoder.records;
  bool is_futile = records - layouts->records_at_review < layouts->offers + layouts->offers / 3;
  if (is_futile || layouts->has_lacked_room) {
    layouts->first = NULL;
    if (layouts->stencil) layouts->stencil->last_step = NULL;
    layouts->count = layouts->pause = 0;
    layouts->pause_left = is_futile ? REST_OFFERS : 0;
  }
  layouts->records_at_review = records + (is_futile ? REST_OFFERS : 0);
  layouts->offers = 0;
  layouts->has_lacked_room = false;
}

void layouts_learn(Layouts *layouts) {
  if (layouts->offers >= REVIEW_OFFERS) review(layouts);
  if (layouts->pause_left) {
    layouts_let_pass(layouts);
    return;
  }
  if (layouts->capacity == 0 || !is_record_anywhere(layouts->reader)) return;
  layouts->offers++;
  size_t known = layouts->count;
  bool has_fitted = learn_record(layouts);
  layouts->has_lacked_room |= !has_fitted;
  layouts->pause = has_fitted && layouts->count > known ? 0 : min_size(2 * layouts->pause + 1, LONGEST_PAUSE);
  layouts->pause_left = layouts->pause;
}
