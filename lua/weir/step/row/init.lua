-- Steps on rows: each method of a stream, and the module that declares it.
return {
  alarm = "weir.step.row.alarm",
  derive = "weir.step.row.derive",
  drop = "weir.step.row.drop",
  each = "weir.step.row.each",
  filter = "weir.step.row.filter",
  interpolate = "weir.step.row.interpolate",
  match = "weir.step.row.match",
  number = "weir.step.row.number",
  scan = "weir.step.row.scan",
  select = "weir.step.row.select",
  slice = "weir.step.row.slice",
  sort = "weir.step.row.sort",
  throttle = "weir.step.row.throttle",
  top = "weir.step.row.top",
}
