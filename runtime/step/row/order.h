// An order of rows by their fields: `by` of :sort, and `order` of :top.
#ifndef WEIR_STEP_ROW_ORDER_H
#define WEIR_STEP_ROW_ORDER_H

#include "row/schema.h"

typedef struct OrderTerm {
  const Field *field;
  bool is_descending;
} OrderTerm;

typedef struct RowOrder {
  const OrderTerm *terms;
  size_t count;
} RowOrder;

// `list` is what lua/weir/step/row/order.lua makes.
static inline RowOrder row_order_of(const Plan *list, const Schema *schema, Arena *arena) {
  OrderTerm *terms = ARENA_ARRAY(arena, OrderTerm, list->count);
  for (size_t i = 0; i < list->count; i++) {
    terms[i] = (OrderTerm){schema_find(schema, plan_text(&list->items[i], "name")),
                           plan_flag(&list->items[i], "is_descending")};
  }
  return (RowOrder){terms, list->count};
}

// Negative if `a` goes first, positive if `b` does. Missing values go last in either direction.
static inline int row_order_compare(const RowOrder *order, const Word *a, const Word *b) {
  for (const OrderTerm *term = order->terms; term < order->terms + order->count; term++) {
    int missing = field_is_missing(term->field, a) - field_is_missing(term->field, b);
    if (missing) return missing;
    int sign = cell_compare(term->field, a + term->field->at, b + term->field->at);
    if (sign) return (sign < 0) != term->is_descending ? -1 : 1;
  }
  return 0;
}

#endif
