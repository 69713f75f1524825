#include "util/process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <utility>

// These headers moved to v1/ in Boost 1.86, and from 1.88 on are only there.
#define BOOST_PROCESS_USE_STD_FS
#if __has_include(<boost/process/v1/child.hpp>)
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/env.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
namespace bp = boost::process::v1;
#else
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/env.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
namespace bp = boost::process;
#endif

#include "util/confinement.h"
#include "util/error.h"
#include "util/interrupt.h"

namespace provision {
namespace {

using Clock = std::chrono::steady_clock;

/// Close-on-exec from the start, so that a child of another thread cannot hold it open.
struct Pipe {
  File reader;
  File writer;

  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw system_failure("create", "a pipe", errno);
    reader = File::adopt(ends[0], "a pipe");
    writer = File::adopt(ends[1], "a pipe");
  }
};

pid_t start(const Command& command, const Pipe& out, const Pipe& err, std::error_code& problem) {
  bp::environment variables;
  for (const auto& [name, value] : command.variables.value_or(all_variables()))
    variables[name] = value;
  Pipe in;
  in.writer.write(command.input);
  in.writer = {};
  const Confinement confinement(command.readable, command.writable);
  const auto prepare = [&](auto& /*executor*/) {
    // With no terminal, a program that asks a question fails. In the background of this one it
    // would be stopped for good.
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(command.input.empty() ? open("/dev/null", O_RDONLY) : in.reader.fd(), STDIN_FILENO);
    dup2(out.writer.fd(), STDOUT_FILENO);
    dup2(err.writer.fd(), STDERR_FILENO);
    if (!command.folder.empty() && chdir(command.folder.c_str()) != 0) _exit(127);
    if (!confinement.enter()) _exit(127);
  };
  const Strings rest(command.arguments.begin() + 1, command.arguments.end());
  bp::child child(bp::exe = command.arguments.front(), bp::args = rest, variables,
                  bp::extend::on_exec_setup = prepare, problem);
  child.detach();
  return child.id();
}

bool has_exited(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void collect(const Command& command, pid_t child, std::array<pollfd, 2> streams, Outcome& outcome) {
  constexpr size_t kept_tail = 1U << 18U;
  const auto deadline = Clock::now() + command.timeout;
  const std::array<std::string*, 2> texts{&outcome.out, &outcome.err};
  std::array<char, 16384> buffer{};
  while (true) {
    throw_if_interrupted();
    outcome.timed_out = command.timeout.count() > 0 && Clock::now() > deadline;
    if (outcome.timed_out) return;
    const bool closed = streams[0].fd < 0 && streams[1].fd < 0;
    // A daemon that the child started may keep the pipes open after the child has gone.
    if (poll(streams.data(), streams.size(), closed ? 1 : 100) <= 0) {
      if (has_exited(child) && poll(streams.data(), streams.size(), 0) == 0) return;
      continue;
    }
    for (size_t i = 0; i < streams.size(); ++i) {
      if (streams[i].revents == 0) continue;
      const ssize_t got = read(streams[i].fd, buffer.data(), buffer.size());
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) throw system_failure("read the output of", command.arguments[0], errno);
      if (got == 0) {
        streams[i].fd = -1;
        continue;
      }
      texts[i]->append(buffer.data(), got);
      if (!command.on_output) continue;
      command.on_output({buffer.data(), static_cast<size_t>(got)});
      if (texts[i]->size() > 2 * kept_tail) texts[i]->erase(0, kept_tail);
    }
  }
}

/// Whether any was still running. ninja gives each job a process group of its own, but only a
/// daemon leaves the session.
bool kill_members_of(pid_t session) {
  bool any = false;
  for (const std::string& name :
       is_allowed("/proc", Use::read) ? list_folder("/proc") : Strings{}) {
    const auto process = static_cast<pid_t>(to_number(name).value_or(0));
    if (process > 0 && process != session && getsid(process) == session)
      any = kill(process, SIGKILL) == 0 || any;
  }
  return any;
}

/// Does not wait for long: nvidia-smi can hang in the kernel, where no signal reaches it.
void kill_all_of(pid_t child) {
  kill(-child, SIGKILL);
  // One may have started another before it was killed.
  for (int round = 0; round < 3 && kill_members_of(child); ++round) poll(nullptr, 0, 5);
  for (int i = 0; i < 200 && waitpid(child, nullptr, WNOHANG) == 0; ++i) poll(nullptr, 0, 5);
}

}  // namespace

Outcome run(const Command& command) {
  Pipe out;
  Pipe err;
  std::error_code problem;
  const pid_t child = start(command, out, err, problem);
  // A program that is absent, forbidden or malformed is an answer. Any other failure is not.
  const int number = problem.value();
  if (problem && !means_absent(number) && number != EACCES && number != ENOEXEC)
    throw system_failure("run", command.arguments[0], number);
  if (problem)
    return {.status = 127,
            .err = fmt::format("cannot run {}: {}", command.arguments[0], problem.message())};
  out.writer = {};
  err.writer = {};
  Outcome outcome;
  try {
    collect(command, child, {{{out.reader.fd(), POLLIN, 0}, {err.reader.fd(), POLLIN, 0}}},
            outcome);
  } catch (...) {
    kill_all_of(child);
    throw;
  }
  int status = SIGKILL;
  if (outcome.timed_out) {
    kill_all_of(child);
  } else {
    waitpid(child, &status, 0);
    if (command.ends_its_children) kill_all_of(child);
  }
  outcome.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return outcome;
}

}  // namespace provision
