// count_distinct with a standard error, in fixed memory: the HyperLogLog of Flajolet, Fusy, Gandouet and Meunier
// (2007), read with Ertl's improved estimator (2017), which needs no corrections for small or large counts.
//
// The first bits of a value's hash choose a register. The register holds the greatest rank that it has seen, which is
// one more than the zeros that the rest of a hash starts with. The hash has a fixed seed, so results repeat.
#include "aggregate/aggregate.h"
#include "base/key_table.h"

enum { HASH_BITS = 64, FEWEST_INDEX_BITS = 4 };

typedef struct Registers {
  uint32_t with_rank[HASH_BITS];  // how many registers hold each rank; [0] is not kept, so all zeros is empty
  uint64_t used;                  // non-zero registers; while this is 0, `ranks` is undefined
  uint8_t ranks[];
} Registers;

static size_t measure(const Part *part) {
  double wanted = pow(1.04 / part->setting.real, 2);
  size_t count = 1 << FEWEST_INDEX_BITS;
  while ((double)count < wanted) count *= 2;
  return words_for(sizeof(Registers) + count);
}

static inline size_t register_count(const Part *part) { return part->words * sizeof(Word) - sizeof(Registers); }

static inline int index_bits(const Part *part) { return __builtin_ctzll(register_count(part)); }

static inline void raise_rank(Registers *registers, size_t index, uint8_t rank) {
  uint8_t old = registers->ranks[index];
  if (rank <= old) return;
  registers->ranks[index] = rank;
  registers->with_rank[rank]++;
  registers->with_rank[old] -= old != 0;
  registers->used += old == 0;
}

// Text is hashed without its padding, so a string that an edit widens keeps its hash.
static inline uint64_t hash_of(const Field *field, const Word *values) {
  if (type_has_bytes(field->type)) {
    Bytes text = field_text(field, values);
    return XXH3_64bits(text.data, text.size);
  }
  Word value = values[field->at];
  if (field->type == TYPE_FLOAT) value.real += 0.0;  // turns -0.0 into 0.0
  return XXH3_64bits(&value, sizeof value);
}

static inline void add_value(const Part *part, Registers *registers, const Word *values) {
  uint64_t hash = hash_of(&part->in.x, values);
  int bits = index_bits(part);
  if (!registers->used) memset(registers, 0, part->words * sizeof(Word));
  uint64_t rest = hash << bits | UINT64_C(1) << (bits - 1);
  raise_rank(registers, (size_t)(hash >> (HASH_BITS - bits)), (uint8_t)(__builtin_clzll(rest) + 1));
}

static void add_registers(const Part *part, Registers *to, const Registers *from) {
  if (!from->used) return;
  if (!to->used) {
    memcpy(to, from, part->words * sizeof(Word));
    return;
  }
  for (size_t at = 0; at < register_count(part); at += sizeof(Word)) {
    bool has_news = memcmp(from->ranks + at, to->ranks + at, sizeof(Word)) != 0;
    for (size_t i = at; has_news && i < at + sizeof(Word); i++) raise_rank(to, i, from->ranks[i]);
  }
}

static void merge_all(const Part *part, const SummaryMerge *merges, size_t count) {
  for (const SummaryMerge *merge = merges; merge < merges + count; merge++) {
    Registers *to = (Registers *)(merge->to + part->at);
    if (merge->to != merge->older && merge->to != merge->newer) to->used = 0;
    if (merge->to != merge->older) add_registers(part, to, (const Registers *)(merge->older + part->at));
    if (!merge->is_row && merge->to != merge->newer) {
      add_registers(part, to, (const Registers *)(merge->newer + part->at));
    }
    if (merge->is_row && !operands_skip(&part->in, merge->newer)) add_value(part, to, merge->newer);
  }
}

static bool is_valid(const Part *part, const Word *state) {
  const Registers *registers = (const Registers *)state;
  for (size_t i = 0; registers->used && i < register_count(part); i++) {
    if (registers->ranks[i] >= HASH_BITS) return false;
  }
  return registers->used <= register_count(part);
}

static const PartKind distinct_sketch_part = {"distinct_sketch", .measure = measure, .is_valid = is_valid,
                                              .merge = merge_all};

// Ertl's sigma function, which corrects for the registers that are still 0. `share` is their fraction, below 1.
static double sigma(double share) {
  double sum = share, before = -1, weight = 1;
  while (sum != before) {
    before = sum;
    share *= share;
    sum += share * weight;
    weight *= 2;
  }
  return sum;
}

// Ertl's tau correction, for registers at the highest rank, is left out: it matters only near 2^64 different values.
static double estimate(const Part *part, const Registers *registers) {
  double count = (double)register_count(part), sum = 0;
  for (int rank = HASH_BITS - index_bits(part) + 1; rank > 0; rank--) sum = (sum + registers->with_rank[rank]) / 2;
  sum += count * sigma(1 - (double)registers->used / count);
  // The limit of the bias constant is 1 / (2 ln 2). The second term corrects it for a small number of registers.
  return count * count / sum / (2 * M_LN2 * (1 + 1.079 / count * (double)registers->used / count));
}

DEFINE_FINISH(finish_count) {
  const Registers *registers = (const Registers *)aggregate_state(aggregate, outcome);
  double count = registers->used ? fmin(estimate(aggregate->part, registers) + 0.5, 0x1p62) : 0;
  aggregate_put_word(aggregate, outcome, (Word){.integer = (int64_t)count});
}

const AggregateKind distinct_sketch_aggregates[] = {
    {"sketched_count_distinct", &distinct_sketch_part, .finish = finish_count},
    {0},
};
