-- Steps with two inputs: each method of a stream, and the module that declares it.
return {
  asof = "weir.step.join.asof",
  join = "weir.step.join.join",
  table = "weir.step.join.live_table",
  union = "weir.step.join.union",
}
