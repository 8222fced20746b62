-- Windows: each method of a stream, and the module that declares it.
return {
  over = "weir.step.window.over",
  tumble = "weir.step.window.tumble",
  hop = "weir.step.window.hop",
  session = "weir.step.window.session",
  group = "weir.step.window.group",
  grid = "weir.step.window.grid",
}
