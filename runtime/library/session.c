// What all parts of a run share: loading its script, its memory, and its last error.
#include "library/session.h"

uint64_t session_memory(const weir *session, const Pipeline *pipeline) {
  const Engine *engine = &pipeline->engine;
  bool has_journal = journaling_coverage(engine) != COVERS_NONE;
  return session->arena.bytes + engine_bytes(engine) +
         (has_journal ? journal_memory(engine->context.message_limit) : 0);
}

weir_status session_error(weir *session, weir_status status, const Fault *fault) {
  Buffer text = {.data = session->error, .capacity = sizeof session->error - 1};
  console_escape(&text, bytes_of(fault->detail));
  session->error[text.size] = '\0';
  return status;
}

weir_status session_refuse_reentry(weir *session) {
  Fault fault;
  fault_set(&fault, REASON_ERROR, "a callback cannot push to its own pipeline, or advance, poll or finish it");
  return session_error(session, WEIR_MISUSED, &fault);
}

Pipeline *session_load(weir *session, Bytes tables, const Bytes *unedited_windows, Fault *fault) {
  ScriptRequest request = session->request;
  request.state = tables;
  request.unedited_windows = unedited_windows;
  return pipeline_load(&request, &session->around, session->options.state_directory, fault);
}

bool session_check_memory(const weir *session, const Pipeline *pipeline, Fault *fault) {
  uint64_t limit = session->options.max_memory, needed = session_memory(session, pipeline);
  return !limit || needed <= limit ||
         fault_set(fault, REASON_ERROR, "the pipeline needs %s of memory, but --max-memory is %s",
                   size_text(needed).text, size_text(limit).text);
}
