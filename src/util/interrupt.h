#pragma once

#include <chrono>

namespace provision {

/// Turns SIGINT, SIGTERM and SIGHUP into a flag that long operations poll, so that they unwind
/// and undo their work. A second signal ends the process at once.
void catch_interrupts();

/// The signal that was caught, or 0.
int interrupt_signal();
void throw_if_interrupted();
void sleep_interruptibly(std::chrono::milliseconds duration);

}  // namespace provision
