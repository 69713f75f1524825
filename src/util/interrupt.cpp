#include "util/interrupt.h"

#include <atomic>
#include <csignal>
#include <thread>

#include "util/error.h"

namespace provision {
namespace {

// The program's only mutable global: a signal handler can reach nothing else.
std::atomic<int> caught{0};

void remember(int number) {
  caught = number;
}
void do_nothing(int /*number*/) {}

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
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
