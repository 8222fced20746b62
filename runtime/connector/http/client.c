#include "connector/http/client.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "connector/loader.h"
#include "connector/secret.h"
#include "connector/support.h"

static const char *const FUNCTIONS[] = {CURL_FUNCTIONS(LIBRARY_NAME_OF)};
static const Library LIBRARY = {"libcurl.so.4", "libcurl4", "curl_", FUNCTIONS, COUNT_OF(FUNCTIONS)};

// A wrong Retry-After must not silence a sink for days.
#define LONGEST_RETRY_AFTER (3600 * SECOND)

// Keeping secrets out of messages -------------------------------------------------------------------------------------

static bool remember_secret(HttpClient *client, const char *text, Fault *fault) {
  char *secrets = realloc(client->secrets, client->secrets_size + strlen(text) + 1);
  if (!secrets) return fault_set(fault, REASON_ERROR, "not enough memory");
  memcpy(secrets + client->secrets_size, text, strlen(text) + 1);
  client->secrets = secrets;
  client->secrets_size += strlen(text) + 1;
  return true;
}

static bool is_secret(const HttpClient *client, Bytes text) {
  return memmem(client->secrets, client->secrets_size, text.data, text.size);
}

// A server's answer says why it refused a message, but may also repeat the request's URL or headers. It is shown only
// if it shares no run of characters with them: four letters or digits, or any six.
static bool repeats_a_secret(const HttpClient *client, Bytes answer) {
  enum { WORD_RUN = 4, ANY_RUN = 6 };
  for (size_t end = 1, letters = 0; end <= answer.size; end++) {
    letters = isalnum((unsigned char)answer.data[end - 1]) ? letters + 1 : 0;
    size_t run = letters >= WORD_RUN ? WORD_RUN : ANY_RUN;
    if (end >= run && is_secret(client, (Bytes){answer.data + end - run, run})) return true;
  }
  return false;
}

// Opening ------------------------------------------------------------------------------------------------------------

static bool is_url(const HttpClient *client, const char *text) {
  CURLU *url = client->curl.url();
  bool is_sound = url && client->curl.url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
  client->curl.url_cleanup(url);
  return is_sound &&
         (!strncasecmp(text, "http://", strlen("http://")) || !strncasecmp(text, "https://", strlen("https://")));
}

static bool set_url(HttpClient *client, const Plan *plan, Fault *fault) {
  Secret url;
  if (!secret_read(&url, plan_get(plan, "url"), fault)) return false;
  bool is_set =
      is_url(client, url.text) && client->curl.easy_setopt(client->request, CURLOPT_URL, url.text) == CURLE_OK;
  if (!is_set) fault_set(fault, REASON_ERROR, "`url` of weir.http is no URL such as https://host/path");
  is_set = is_set && remember_secret(client, url.text, fault);
  client->has_password_in_url = is_set && memchr(url.text, '@', strlen(url.text));
  secret_forget(&url);
  return is_set;
}

static bool append_header(HttpClient *client, const char *line, Fault *fault) {
  struct curl_slist *headers = client->curl.slist_append(client->headers, line);
  if (headers) client->headers = headers;
  return headers || fault_set(fault, REASON_ERROR, "not enough memory");
}

// libcurl would send a line end in a value as it is, and takes "Name;" for a header with an empty value.
static bool add_header(HttpClient *client, const Plan *header, Fault *fault) {
  const char *name = plan_text(header, "name");
  Secret value;
  char *line = NULL;
  bool is_added =
      secret_read(&value, plan_get(header, "value"), fault) &&
      (!strpbrk(value.text, "\r\n") || fault_set(fault, REASON_ERROR, "the header %s must be one line", name)) &&
      (plan_flag(header, "is_public") || remember_secret(client, value.text, fault));
  if (is_added && asprintf(&line, "%s%s%s", name, *value.text ? ": " : ";", value.text) < 0) {
    line = NULL;
    is_added = fault_set(fault, REASON_ERROR, "not enough memory");
  }
  is_added = is_added && append_header(client, line, fault);
  free(line);
  secret_forget(&value);
  return is_added;
}

// Without an empty Expect, libcurl waits up to a second for "100 Continue" before it sends a large body.
static bool set_headers(HttpClient *client, const Plan *headers, Fault *fault) {
  for (size_t i = 0; i < headers->count; i++) {
    if (!add_header(client, &headers->items[i], fault)) return false;
  }
  if (!append_header(client, "Expect:", fault)) return false;
  client->curl.easy_setopt(client->request, CURLOPT_HTTPHEADER, client->headers);
  return true;
}

static size_t keep_excerpt(char *data, size_t unit, size_t size, void *context) {
  HttpClient *client = context;
  size_t kept = min_size(size, sizeof client->excerpt - client->excerpt_size);
  memcpy(client->excerpt + client->excerpt_size, data, kept);
  client->excerpt_size += kept;
  return size;
}

// By default libcurl verifies the certificate and its name, and follows no redirect.
static void set_options(HttpClient *client, const Plan *plan) {
  __typeof__(curl_easy_setopt) *set = client->curl.easy_setopt;
  CURL *request = client->request;
  set(request, CURLOPT_CUSTOMREQUEST, plan_text(plan, "method"));
  set(request, CURLOPT_TIMEOUT_MS, (long)min_i64(plan_int(plan, "timeout", 0) / MILLISECOND + 1, INT32_MAX));
  set(request, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
  set(request, CURLOPT_NOSIGNAL, 1L);
  set(request, CURLOPT_TCP_KEEPALIVE, 1L);
  set(request, CURLOPT_ERRORBUFFER, client->error);
  set(request, CURLOPT_WRITEFUNCTION, keep_excerpt);
  set(request, CURLOPT_WRITEDATA, client);
  if (!plan_has(plan, "ca_file")) return;
  set(request, CURLOPT_CAINFO, plan_text(plan, "ca_file"));
  set(request, CURLOPT_CAPATH, NULL);  // or the system's authorities would still be trusted
}

bool http_client_open(HttpClient *client, const Plan *plan, Fault *fault) {
  const char *authorities = plan_text(plan, "ca_file");
  if (authorities && access(authorities, R_OK) != 0) return fault_from_errno(fault, "read", authorities);
  if (!library_load(&LIBRARY, &client->curl, fault)) return false;
  if (client->curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) {
    client->request = client->curl.easy_init();
    client->transfers = client->curl.multi_init();
  }
  if (!client->request || !client->transfers) return fault_set(fault, REASON_ERROR, "libcurl cannot start");
  client->has_public_host = plan_flag(plan, "has_public_host");
  set_options(client, plan);
  return set_url(client, plan, fault) && set_headers(client, plan_get(plan, "headers"), fault);
}

void http_client_close(HttpClient *client) {
  if (client->request) client->curl.easy_cleanup(client->request);
  if (client->transfers) client->curl.multi_cleanup(client->transfers);
  if (client->headers) client->curl.slist_free_all(client->headers);
  free(client->secrets);
  client->request = client->transfers = NULL;
  client->headers = NULL;
  client->secrets = NULL;
  client->secrets_size = 0;
}

// Requests -----------------------------------------------------------------------------------------------------------

// `curl_easy_perform` does the same, but cannot be woken to stop.
static CURLcode perform(HttpClient *client) {
  enum { LONGEST_SLEEP_MS = 1000 };
  if (client->curl.multi_add_handle(client->transfers, client->request) != CURLM_OK) return CURLE_OUT_OF_MEMORY;
  int running = 1, left = 0;
  while (!client->is_interrupted && client->curl.multi_perform(client->transfers, &running) == CURLM_OK && running) {
    client->curl.multi_poll(client->transfers, NULL, 0, LONGEST_SLEEP_MS, NULL);
  }
  const CURLMsg *done = client->curl.multi_info_read(client->transfers, &left);
  CURLcode result = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
  client->curl.multi_remove_handle(client->transfers, client->request);
  return result;
}

static void explain_status(const HttpClient *client, long status, Answer *answer) {
  Bytes excerpt = {client->excerpt, client->excerpt_size};
  while (excerpt.size && isspace((unsigned char)excerpt.data[excerpt.size - 1])) excerpt.size--;
  // A password in the URL is sent in base64, in which form it would not be recognised.
  if (client->has_password_in_url || repeats_a_secret(client, excerpt)) excerpt.size = 0;
  fault_set(&answer->why, REASON_UNDELIVERED, "the server answered %ld%s%s%.*s", status,
            status / 100 == 3 ? ", a redirect, which is not followed" : "", excerpt.size ? ": " : "", (int)excerpt.size,
            excerpt.data);
}

// A status counts even if the transfer then failed: a server may refuse a large body and close before it has all.
void http_client_request(HttpClient *client, Bytes body, Answer *answer) {
  enum { BAD_REQUEST = 400, TOO_LARGE = 413, UNPROCESSABLE = 422 };
  client->excerpt_size = 0;
  client->error[0] = '\0';
  client->curl.easy_setopt(client->request, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
  client->curl.easy_setopt(client->request, CURLOPT_POSTFIELDS, body.data);
  CURLcode result = perform(client);
  long status = 0;
  curl_off_t seconds = 0;
  if (result != CURLE_ABORTED_BY_CALLBACK) client->curl.easy_getinfo(client->request, CURLINFO_RESPONSE_CODE, &status);
  bool is_refused = status == BAD_REQUEST || status == TOO_LARGE || status == UNPROCESSABLE;
  answer->verdict = status / 100 == 2 ? VERDICT_DELIVERED : is_refused ? VERDICT_REFUSED : VERDICT_RETRY;
  if (answer->verdict == VERDICT_DELIVERED) return;
  if (status) client->curl.easy_getinfo(client->request, CURLINFO_RETRY_AFTER, &seconds);
  answer->retry_after = min_i64(max_i64(seconds, 0), LONGEST_RETRY_AFTER / SECOND) * SECOND;
  if (status >= 300) {
    explain_status(client, status, answer);
  } else {
    // libcurl's longer text names the host.
    bool has_detail = client->has_public_host && *client->error;
    fault_set(&answer->why, REASON_UNDELIVERED, "%s", has_detail ? client->error : client->curl.easy_strerror(result));
  }
}

void http_client_interrupt(HttpClient *client) {
  client->is_interrupted = true;
  client->curl.multi_wakeup(client->transfers);
}
