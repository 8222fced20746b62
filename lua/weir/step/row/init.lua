-- Steps on rows: each method of a stream, and the module that declares it.
return {
  filter = "weir.step.row.filter",
}
