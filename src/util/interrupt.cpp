#include "util/interrupt.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <thread>

#include "util/error.h"

namespace provision {
namespace {

constexpr long millisecond_ns = 1'000'000;
/// Long enough for polling work to unwind, and for a child process to be killed.
constexpr long grace_ns = 500 * millisecond_ns;

// Globals, since a signal handler can reach nothing else.
std::atomic<int> caught{0};
std::atomic<int> critical_sections{0};
std::atomic<bool> as_json{false};
timer_t deadline{};

void remember(int number) {
  caught = number;
  const itimerspec soon{.it_interval = {0, 50 * millisecond_ns}, .it_value = {0, grace_ns}};
  timer_settime(deadline, 0, &soon, nullptr);
}

void say(int fd, std::string_view text) {
  // A pipe that nobody reads must not hold up the exit.
  pollfd stream{fd, POLLOUT, 0};
  if (poll(&stream, 1, 0) == 1 && write(fd, text.data(), text.size()) < 0) return;
}

void cut_off(int /*number*/) {
  if (caught == 0 || critical_sections > 0) return;
  if (as_json) {
    const int code = 128 + caught;
    const std::array<char, 3> digits{'1', static_cast<char>('0' + code / 10 % 10),
                                     static_cast<char>('0' + code % 10)};
    say(STDOUT_FILENO, R"({"error": {"code": )");
    say(STDOUT_FILENO, {digits.data(), digits.size()});
    say(STDOUT_FILENO, R"(, "message": "interrupted", "hint": "run the command again"}, )"
                       R"("warnings": []})"
                       "\n");
  }
  say(STDERR_FILENO, "error: interrupted\n");
  _exit(128 + caught);
}

void do_nothing(int /*number*/) {}

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = cut_off;
  action.sa_flags = SA_RESTART;
  sigaction(SIGRTMIN, &action, nullptr);
  sigevent expiry{};
  expiry.sigev_notify = SIGEV_SIGNAL;
  expiry.sigev_signo = SIGRTMIN;
  timer_create(CLOCK_MONOTONIC, &expiry, &deadline);

  action.sa_handler = remember;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited {};
    sigaction(number, nullptr, &inherited);
    if (number != SIGHUP || inherited.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
  // These two become write errors. A handler, unlike SIG_IGN, is not inherited by children.
  action.sa_handler = do_nothing;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGPIPE, SIGXFSZ}) sigaction(number, &action, nullptr);
}

void report_interrupts_as_json() {
  as_json = true;
}

CriticalSection::CriticalSection() {
  ++critical_sections;
}

CriticalSection::~CriticalSection() {
  --critical_sections;
}

int interrupt_signal() {
  return caught;
}

void throw_if_interrupted() {
  if (caught != 0)
    throw Error(Code::failure, "interrupted", "run the command again; downloads resume");
}

void sleep_interruptibly(std::chrono::milliseconds duration) {
  constexpr std::chrono::milliseconds step(50);
  for (; duration.count() > 0; duration -= step) {
    std::this_thread::sleep_for(std::min(duration, step));
    throw_if_interrupted();
  }
}

}  // namespace provision
