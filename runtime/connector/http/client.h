// Makes the requests of weir.http with libcurl, one at a time, on a connection that stays open.
// Legal order: open, then any number of requests, then close. One thread at a time uses it; any may interrupt it.
#ifndef WEIR_CONNECTOR_HTTP_CLIENT_H
#define WEIR_CONNECTOR_HTTP_CLIENT_H

#include <curl/curl.h>
#include <stdatomic.h>

#include "base/fault.h"
#include "base/plan.h"

// clang-format off
#define CURL_FUNCTIONS(F) \
  F(global_init) F(easy_init) F(easy_setopt) F(easy_getinfo) F(easy_strerror) F(easy_cleanup) F(slist_append) \
  F(slist_free_all) F(multi_init) F(multi_add_handle) F(multi_remove_handle) F(multi_perform) F(multi_poll) \
  F(multi_wakeup) F(multi_info_read) F(multi_cleanup) F(url) F(url_set) F(url_cleanup)
// clang-format on
#define CURL_POINTER(function) __typeof__(curl_##function) *function;  // NOLINT(bugprone-macro-parentheses)

enum { HTTP_EXCERPT_BYTES = 200 };

typedef struct HttpClient {
  struct {
    CURL_FUNCTIONS(CURL_POINTER)
  } curl;
  CURL *request;
  CURLM *transfers;
  struct curl_slist *headers;
  char *secrets;  // the URL and the headers' values, on the heap; see `repeats_a_secret`
  size_t secrets_size;
  bool has_public_host, has_password_in_url;
  char error[CURL_ERROR_SIZE];
  char excerpt[HTTP_EXCERPT_BYTES];  // the start of the answer's body
  size_t excerpt_size;
  atomic_bool is_interrupted;
} HttpClient;

typedef enum Verdict {
  VERDICT_DELIVERED,
  VERDICT_REFUSED,  // for the message's own fault, so sending it again cannot help
  VERDICT_RETRY,
} Verdict;

typedef struct Answer {
  Verdict verdict;
  int64_t retry_after;  // what the server asked for, or 0
  Fault why;            // unless it was delivered. It holds no secret
} Answer;

// Reads the secrets, and connects to nothing. `http_client_close` must follow, also after a failure.
bool http_client_open(HttpClient *client, const Plan *plan, Fault *fault);

// Waits for the answer, for the plan's `timeout` at most.
void http_client_request(HttpClient *client, Bytes body, Answer *answer);

// Makes the request that is under way, and all later ones, end at once with VERDICT_RETRY.
void http_client_interrupt(HttpClient *client);

void http_client_close(HttpClient *client);

#endif
