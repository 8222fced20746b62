-- Steps on rows: each method of a stream, and the module that declares it.
return {
  derive = "weir.step.row.derive",
  each = "weir.step.row.each",
  filter = "weir.step.row.filter",
  select = "weir.step.row.select",
}
