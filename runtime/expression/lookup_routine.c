// `table[key]`, where the table or the key differs from row to row. The script layer does the looking up.
//
// The operands are the table and, unless the key is nil or a boolean, the key. The outputs are the position of the
// value's kind among those that the program expects, the value if it is a number or a table, and its text.
#include "expression/routine.h"

typedef struct Lookup {
  Case key;
  Case *expected;
  size_t expected_count;
} Lookup;

static void init_lookup(Routine *routine, Arena *arena, const Plan *options) {
  const Plan *kinds = plan_get(options, "kinds");
  Lookup *lookup = routine->settings = ARENA_NEW(arena, Lookup);
  *lookup =
      (Lookup){case_of_kind(plan_text(options, "key_kind")), ARENA_ARRAY(arena, Case, kinds->count), kinds->count};
  lookup->key.values = routine->operand_count > 1 ? routine->operands[1] : NULL;
  for (size_t i = 0; i < kinds->count; i++) lookup->expected[i] = case_of_kind(kinds->items[i].text.data);
  routine->expression->looks_up = true;
}

static bool look_up(Routine *routine, size_t row) {
  const Lookup *lookup = routine->settings;
  const Tables *tables = &routine->expression->tables;
  Value key, found;
  case_value(&lookup->key, row, &key);
  if (!tables->get(tables->context, routine->operands[0][row].integer, &key, &found)) return false;
  for (size_t i = 0; i < lookup->expected_count; i++) {
    const Case *kind = &lookup->expected[i];
    if (kind->kind != found.kind || (found.kind == VALUE_BOOL && kind->is_true != found.integer)) continue;
    routine->outputs[0].slots[row].integer = (int64_t)i + 1;
    if (found.kind == VALUE_TEXT) {
      routine->outputs[2].texts[row] = found.text;
    } else {
      routine->outputs[1].slots[row].integer = found.integer;
    }
    return true;
  }
  return false;
}

const RoutineKind lookup_routines[] = {{"look_up", .body = look_up, .init = init_lookup}, {0}};
