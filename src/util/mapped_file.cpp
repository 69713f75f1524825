#include "util/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>

#include "util/error.h"

namespace provision {
namespace {

struct Mapping {
  char* data = nullptr;
  size_t size = 0;
  volatile std::sig_atomic_t has_failed = 0;
  Mapping* outer = nullptr;
};

// The kernel reports a failed read of a mapped file by a signal to the thread that made it.
thread_local Mapping* innermost = nullptr;

void on_failed_read(int number, siginfo_t* info, void* /*context*/) {
  const char* address = static_cast<char*>(info->si_addr);
  for (Mapping* mapping = innermost; mapping != nullptr; mapping = mapping->outer) {
    if (address < mapping->data || address >= mapping->data + mapping->size) continue;
    mapping->has_failed = 1;
    constexpr int zeros = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(mapping->data, mapping->size, PROT_READ, zeros, -1, 0) != MAP_FAILED) return;
  }
  signal(number, SIG_DFL);
  raise(number);
}

void catch_failed_reads() {
  struct sigaction action {};
  action.sa_sigaction = on_failed_read;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace

void with_mapped_file(const fs::path& path, const ChunkSink& work) {
  static std::once_flag once;
  std::call_once(once, catch_failed_reads);
  const File file = File::open_read(path);
  Mapping mapping{.size = file.size(), .outer = innermost};
  if (mapping.size == 0) return work({});
  void* data = mmap(nullptr, mapping.size, PROT_READ, MAP_PRIVATE, file.fd(), 0);
  if (data == MAP_FAILED) throw system_failure("map", path.string(), errno);
  mapping.data = static_cast<char*>(data);

  innermost = &mapping;
  std::exception_ptr failure;
  try {
    work({mapping.data, mapping.size});
  } catch (...) {
    failure = std::current_exception();
  }
  innermost = mapping.outer;
  munmap(data, mapping.size);
  if (mapping.has_failed != 0) {
    throw Error(Code::failure,
                fmt::format("cannot read {}: it was cut short meanwhile, or its disk has failed",
                            path.string()),
                "run the command again once nothing else writes there");
  }
  if (failure) std::rethrow_exception(failure);
}

void expect_scattered_reads(std::string_view mapped) {
  const size_t into_page = reinterpret_cast<uintptr_t>(mapped.data()) % getpagesize();
  madvise(const_cast<char*>(mapped.data()) - into_page, mapped.size() + into_page, MADV_RANDOM);
}

}  // namespace provision
