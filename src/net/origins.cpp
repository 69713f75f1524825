#include "net/origins.h"

namespace provision {

void Origins::note(const Response& response) {
  const std::lock_guard guard(mutex_);
  Conduct& conduct = known_[response.url.origin()];
  conduct.answered = conduct.answered || response.status != 0;
  conduct.timed_out = conduct.timed_out || response.timed_out;
  // A pause that is too long to wait out has no delay, and fails its own request instead.
  if (const auto pause = response.requested_pause();
      pause && response.status >= 400 && response.retry_delay(0, 0))
    conduct.paused_until = std::max(conduct.paused_until, Clock::now() + *pause);
}

Origins::Conduct Origins::conduct_of(const Url& url) const {
  const std::lock_guard guard(mutex_);
  const auto found = known_.find(url.origin());
  return found == known_.end() ? Conduct{} : found->second;
}

bool Origins::is_paused(const Url& url) const {
  return Clock::now() < conduct_of(url).paused_until;
}

bool Origins::is_silent(const Url& url) const {
  const Conduct conduct = conduct_of(url);
  return conduct.timed_out && !conduct.answered;
}

}  // namespace provision
