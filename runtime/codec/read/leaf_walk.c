#include "codec/leaves.h"

#include "row/packed.h"

static void visit_value(const LeafVisitor *visitor, Cursor *packed, Value *path, size_t depth) {
  Token token;
  packed_next(packed, &token);
  if (token_children(&token) == 0) visitor->leaf(visitor->context, &(Leaf){path, depth, .value = token.value});
  for (uint32_t i = 0; token.kind != TOKEN_SCALAR && i < token.count; i++) {
    path[depth] = token.kind == TOKEN_MAP ? packed_take(packed).value : (Value){VALUE_INTEGER, .integer = i + 1};
    visit_value(visitor, packed, path, depth + 1);
  }
}

void leaves_visit_record(const LeafVisitor *visitor, Bytes packed) {
  if (visitor->whole) {
    visitor->whole(visitor->context, packed);
    return;
  }
  Value path[LEAF_DEPTH_LIMIT];
  Cursor cursor = cursor_of(packed);
  visitor->record(visitor->context);
  visit_value(visitor, &cursor, path, 0);
}
