#include "codec/read/repeated_hour.h"

#include "base/clock.h"

// Rows this close to each other form a round, as when several devices each report on the hour.
#define ROUND (5 * MINUTE)
// A step back by no more than this is disorder, whatever the `lateness`.
#define JITTER MINUTE
// A row this far from the others has a wrong clock, or follows a long silence.
#define STRAY (3 * HOUR)

enum { SPARSE_ROWS = 8 };  // a feed with more than this in its last two rounds does not pause for most of an hour

// How a sender's rows have come. All zeros before the first.
typedef struct Rhythm {
  int64_t start, newest;       // of the latest round
  int64_t period;              // from the start of the round before
  int64_t longest;             // the longest recent period; it fades with each round
  uint64_t rows, rows_before;  // in the last two rounds
  bool is_steady;              // the period before was about the same
  bool has_strayed;            // the last row was far ahead of the latest round, or behind it
} Rhythm;

static int64_t distance(int64_t a, int64_t b) { return a > b ? time_subtract(a, b) : time_subtract(b, a); }

// A stray row is passed over, unless it follows another.
static void follow(Rhythm *rhythm, int64_t time) {
  int64_t away = distance(time, rhythm->start), longest = rhythm->longest;
  bool is_stray = away > STRAY || (away > ROUND && time < rhythm->start), has_strayed = rhythm->has_strayed;
  rhythm->has_strayed = is_stray;
  if (!rhythm->rows || (is_stray && has_strayed)) {
    longest = away > STRAY ? HOUR / 2 : longest;
    *rhythm = (Rhythm){time, time, .longest = longest, .rows = 1, .has_strayed = has_strayed};
  } else if (away <= ROUND) {
    rhythm->newest = max_i64(rhythm->newest, time);
    rhythm->rows++;
  } else if (!is_stray) {
    *rhythm = (Rhythm){time,
                       time,
                       .period = away,
                       .longest = max_i64(away, longest - longest / 8),
                       .rows = 1,
                       .rows_before = rhythm->rows,
                       .is_steady = distance(away, rhythm->period) <= ROUND};
  }
}

// Whether the local time means its second occurrence rather than `first`. `shift` is how far the clocks go back.
//
// To move a row wrongly is the worse mistake: the rows after it follow, and a whole hour is lost.
static bool means_second(const Rhythm *rhythm, int64_t first, int64_t shift, int64_t lateness) {
  int64_t back = time_subtract(rhythm->newest, first);
  if (!rhythm->rows || back > 2 * shift) return false;
  // An hourly feed shows the same times twice in a row. The second round begins once the first is complete.
  bool is_hourly = distance(rhythm->period, shift) <= ROUND || distance(rhythm->period, 2 * shift) <= ROUND;
  if (is_hourly && distance(first, rhythm->start) <= ROUND) return rhythm->rows >= rhythm->rows_before;
  int64_t second = time_add(first, shift);
  if (back < 0) return rhythm->is_steady && distance(time_add(rhythm->start, rhythm->period), second) <= ROUND;
  // In a log of rare events, a step back that would be late is a pause until the second pass.
  bool may_pause = rhythm->rows + rhythm->rows_before <= SPARSE_ROWS && shift - back <= 2 * rhythm->longest;
  if (may_pause && back > max_i64(lateness, JITTER)) return true;
  // Otherwise it is the occurrence that is nearer to when the next round is due.
  return back > ROUND && back + rhythm->period - ROUND >= shift / 2;
}

static Rhythm *rhythm_of(RepeatedHour *self, Word key) {
  KeyTable *senders = &self->senders;
  uint32_t hash = key_table_hash(senders, &key);
  KeyId id = key_table_find(senders, &key, hash);
  if (!id && senders->count == senders->capacity) key_table_remove(senders, key_table_oldest(senders));
  if (!id) id = key_table_add(senders, &key, hash);
  key_table_touch(senders, id);
  return key_table_payload(senders, id);
}

void repeated_hour_settle(RepeatedHour *self, Word *row) {
  Word sender = {0};
  for (size_t i = 0; i < self->sender_field_count; i++) {
    const Field *field = self->sender_fields[i];
    sender.bits = XXH3_64bits_withSeed(row + field->at, field->value_words * sizeof(Word), sender.bits);
  }
  Rhythm *rhythm = rhythm_of(self, sender);
  int64_t *time = &row[self->time->at].integer;
  if (self->shift && *time == self->read_time && means_second(rhythm, *time, self->shift, self->lateness))
    *time = time_add(*time, self->shift);
  follow(rhythm, *time);
}

RepeatedHour *repeated_hour_create(const Plan *plan, const Schema *schema, const Field *time, Arena *arena) {
  const Plan *names = plan_get(plan, "clock_by");
  RepeatedHour *self = ARENA_NEW(arena, RepeatedHour);
  *self = (RepeatedHour){.time = time,
                         .lateness = plan_int(plan, "lateness", 0),
                         .sender_fields = ARENA_ARRAY(arena, const Field *, names->count),
                         .sender_field_count = names->count};
  for (size_t i = 0; i < names->count; i++) self->sender_fields[i] = schema_find(schema, names->items[i].text.data);
  key_table_init(&self->senders, arena, 1, sizeof(Rhythm), (size_t)plan_int(plan, "max_keys", 1));
  return self;
}

static void persist_rhythm(Rhythm *rhythm, Archive *archive) {
  archive_i64(archive, &rhythm->start);
  archive_i64(archive, &rhythm->newest);
  archive_i64(archive, &rhythm->period);
  archive_i64(archive, &rhythm->longest);
  archive_u64(archive, &rhythm->rows);
  archive_u64(archive, &rhythm->rows_before);
  archive_bool(archive, &rhythm->is_steady);
  archive_bool(archive, &rhythm->has_strayed);
  archive_require(archive, rhythm->period >= 0 && rhythm->period <= STRAY && (uint64_t)rhythm->longest <= STRAY);
}

void repeated_hour_persist(RepeatedHour *self, Archive *archive) {
  KeyTable *senders = &self->senders;
  KeyId id = 0;
  for (size_t left = archive_count(archive, senders->count, SIZE_MAX); left && !archive->failed; left--) {
    if (!archive->loading) id = key_table_newer(senders, id);
    Word sender = *key_table_key(senders, id);
    archive_words(archive, &sender, 1);
    persist_rhythm(archive->loading ? rhythm_of(self, sender) : key_table_payload(senders, id), archive);
  }
}
