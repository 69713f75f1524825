// Runs a program, and makes one of its file system calls fail, or sends it a signal there.
//
//   fail_call REPORT list             -- PROGRAM...
//   fail_call REPORT fail ERRNO CALL  -- PROGRAM...
//   fail_call REPORT kill SIGNAL CALL -- PROGRAM...
//
// REPORT gets a line for every call listed, or for the one that was hit: `main` or `other` for the
// thread, a tab, and the call. A call is named as in
//
//   rename /project/.tmp-* -> /project/wheels.lock #1
//
// where the number counts the calls of that name on all threads together. So a name means the same
// call however the threads interleave, which strace's count per thread does not.
//
// Child processes are not traced. That rules out a seccomp filter, which they would inherit.
// The exit code is the program's, 128 + N after signal N, or 125 if tracing failed.

#include <elf.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace {

constexpr int tracing_failed = 125;
constexpr int none = -1;

/// The arguments that say which file is meant. With neither, it is the working folder.
struct Operand {
  int descriptor = none;
  int path = none;
};

constexpr Operand by_path(int path) {
  return {none, path};
}
constexpr Operand by_descriptor(int descriptor) {
  return {descriptor, none};
}
constexpr Operand by_both(int descriptor) {
  return {descriptor, descriptor + 1};
}

struct Syscall {
  std::string_view name;
  std::vector<Operand> operands;
};

std::map<uint64_t, Syscall> file_syscalls() {
  return {
      {SYS_openat, {"openat", {by_both(0)}}},
      {SYS_openat2, {"openat2", {by_both(0)}}},
      {SYS_close, {"close", {by_descriptor(0)}}},
      {SYS_newfstatat, {"newfstatat", {by_both(0)}}},
      {SYS_statx, {"statx", {by_both(0)}}},
      {SYS_fstat, {"fstat", {by_descriptor(0)}}},
      {SYS_statfs, {"statfs", {by_path(0)}}},
      {SYS_fstatfs, {"fstatfs", {by_descriptor(0)}}},
      {SYS_faccessat, {"faccessat", {by_both(0)}}},
      {SYS_faccessat2, {"faccessat2", {by_both(0)}}},
      {SYS_readlinkat, {"readlinkat", {by_both(0)}}},
      {SYS_getdents64, {"getdents64", {by_descriptor(0)}}},
      {SYS_read, {"read", {by_descriptor(0)}}},
      {SYS_readv, {"readv", {by_descriptor(0)}}},
      {SYS_pread64, {"pread64", {by_descriptor(0)}}},
      {SYS_preadv, {"preadv", {by_descriptor(0)}}},
      {SYS_preadv2, {"preadv2", {by_descriptor(0)}}},
      {SYS_write, {"write", {by_descriptor(0)}}},
      {SYS_writev, {"writev", {by_descriptor(0)}}},
      {SYS_pwrite64, {"pwrite64", {by_descriptor(0)}}},
      {SYS_pwritev, {"pwritev", {by_descriptor(0)}}},
      {SYS_pwritev2, {"pwritev2", {by_descriptor(0)}}},
      {SYS_lseek, {"lseek", {by_descriptor(0)}}},
      {SYS_mmap, {"mmap", {by_descriptor(4)}}},
      {SYS_mkdirat, {"mkdirat", {by_both(0)}}},
      {SYS_unlinkat, {"unlinkat", {by_both(0)}}},
      {SYS_renameat, {"renameat", {by_both(0), by_both(2)}}},
      {SYS_renameat2, {"renameat2", {by_both(0), by_both(2)}}},
      {SYS_linkat, {"linkat", {by_both(0), by_both(2)}}},
      {SYS_symlinkat, {"symlinkat", {by_both(1)}}},
      {SYS_fchmod, {"fchmod", {by_descriptor(0)}}},
      {SYS_fchmodat, {"fchmodat", {by_both(0)}}},
      {SYS_fchown, {"fchown", {by_descriptor(0)}}},
      {SYS_fchownat, {"fchownat", {by_both(0)}}},
      {SYS_utimensat, {"utimensat", {by_both(0)}}},
      {SYS_fsync, {"fsync", {by_descriptor(0)}}},
      {SYS_fdatasync, {"fdatasync", {by_descriptor(0)}}},
      {SYS_syncfs, {"syncfs", {by_descriptor(0)}}},
      {SYS_sync_file_range, {"sync_file_range", {by_descriptor(0)}}},
      {SYS_fadvise64, {"fadvise64", {by_descriptor(0)}}},
      {SYS_fallocate, {"fallocate", {by_descriptor(0)}}},
      {SYS_truncate, {"truncate", {by_path(0)}}},
      {SYS_ftruncate, {"ftruncate", {by_descriptor(0)}}},
      {SYS_flock, {"flock", {by_descriptor(0)}}},
      {SYS_fcntl, {"fcntl", {by_descriptor(0)}}},
      {SYS_ioctl, {"ioctl", {by_descriptor(2), by_descriptor(0)}}},
      {SYS_copy_file_range, {"copy_file_range", {by_descriptor(0), by_descriptor(2)}}},
      {SYS_sendfile, {"sendfile", {by_descriptor(1), by_descriptor(0)}}},
      {SYS_getcwd, {"getcwd", {Operand{}}}},
      {SYS_chdir, {"chdir", {by_path(0)}}},
      {SYS_fchdir, {"fchdir", {by_descriptor(0)}}},
#ifdef __x86_64__
      {SYS_open, {"open", {by_path(0)}}},
      {SYS_creat, {"creat", {by_path(0)}}},
      {SYS_stat, {"stat", {by_path(0)}}},
      {SYS_lstat, {"lstat", {by_path(0)}}},
      {SYS_access, {"access", {by_path(0)}}},
      {SYS_readlink, {"readlink", {by_path(0)}}},
      {SYS_mkdir, {"mkdir", {by_path(0)}}},
      {SYS_rmdir, {"rmdir", {by_path(0)}}},
      {SYS_unlink, {"unlink", {by_path(0)}}},
      {SYS_rename, {"rename", {by_path(0), by_path(1)}}},
      {SYS_link, {"link", {by_path(0), by_path(1)}}},
      {SYS_symlink, {"symlink", {by_path(1)}}},
      {SYS_chmod, {"chmod", {by_path(0)}}},
      {SYS_chown, {"chown", {by_path(0)}}},
      {SYS_lchown, {"lchown", {by_path(0)}}},
#endif
  };
}

using SyscallInfo = __ptrace_syscall_info;

/// Some calls reach the file system only with certain arguments.
bool reaches_file_system(const SyscallInfo& info) {
  const auto& arguments = info.entry.args;
  if (info.entry.nr == SYS_mmap) return (arguments[3] & MAP_ANONYMOUS) == 0;
  if (info.entry.nr == SYS_ioctl) return static_cast<uint32_t>(arguments[1]) == FICLONE;
  if (info.entry.nr != SYS_fcntl) return true;
  const int command = static_cast<int>(arguments[1]);
  return command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
         command == F_OFD_SETLKW;
}

/// A thread may be killed at any moment, which is no failure of the tracer.
void check(long result, const char* what) {
  if (result < 0 && errno != ESRCH) throw std::system_error(errno, std::generic_category(), what);
}

template <typename Change>
void change_registers(pid_t thread, const Change& change) {
  user_regs_struct registers{};
  iovec span{&registers, sizeof registers};
  check(ptrace(PTRACE_GETREGSET, thread, long{NT_PRSTATUS}, &span), "reading registers");
  change(registers);
  check(ptrace(PTRACE_SETREGSET, thread, long{NT_PRSTATUS}, &span), "writing registers");
}

#if defined(__x86_64__)
void skip_call(pid_t thread) {
  change_registers(thread, [](user_regs_struct& registers) { registers.orig_rax = -1; });
}
void set_result(pid_t thread, long result) {
  change_registers(thread, [&](user_regs_struct& registers) { registers.rax = result; });
}
#elif defined(__aarch64__)
void skip_call(pid_t thread) {
  int number = -1;
  iovec span{&number, sizeof number};
  check(ptrace(PTRACE_SETREGSET, thread, long{NT_ARM_SYSTEM_CALL}, &span), "skipping a call");
}
void set_result(pid_t thread, long result) {
  change_registers(thread, [&](user_regs_struct& registers) { registers.regs[0] = result; });
}
#else
#error "fail_call knows the registers of x86_64 and aarch64 only"
#endif

std::string proc_entry(pid_t thread, const std::string& name) {
  return "/proc/" + std::to_string(thread) + "/" + name;
}

std::string read_string(pid_t thread, uint64_t address) {
  // A read must not run into the next page, which may not be mapped.
  constexpr size_t smallest_page = 4096;
  std::array<char, smallest_page> buffer{};
  std::string text;
  while (address != 0) {
    const size_t length = smallest_page - address % smallest_page;
    const iovec here{buffer.data(), length};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is in another process.
    const iovec there{reinterpret_cast<void*>(address), length};
    const ssize_t got = process_vm_readv(thread, &here, 1, &there, 1, 0);
    check(got, "reading a path");
    if (got <= 0) break;
    const std::string_view piece(buffer.data(), got);
    text += piece.substr(0, piece.find('\0'));
    if (piece.find('\0') != std::string_view::npos) break;
    address += length;
  }
  return text;
}

bool is_file_or_folder(const struct stat& status) {
  return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
}

/// Nothing for the standard streams, sockets, pipes, devices and memory.
std::optional<std::string> path_of_descriptor(pid_t thread, int descriptor) {
  if (descriptor != AT_FDCWD && descriptor <= STDERR_FILENO) return std::nullopt;
  const std::string link =
      proc_entry(thread, descriptor == AT_FDCWD ? "cwd" : "fd/" + std::to_string(descriptor));
  std::array<char, 4096> buffer{};
  const ssize_t length = readlink(link.c_str(), buffer.data(), buffer.size());
  if (length <= 0) return std::nullopt;
  std::string_view path(buffer.data(), length);
  struct stat status {};
  if (!path.starts_with('/') || path.starts_with("/memfd:") || stat(link.c_str(), &status) != 0 ||
      !is_file_or_folder(status))
    return std::nullopt;
  constexpr std::string_view deleted = " (deleted)";
  if (path.ends_with(deleted)) path.remove_suffix(deleted.size());
  return std::string(path);
}

std::optional<std::string> path_of(pid_t thread, const SyscallInfo& info, const Operand& operand) {
  const auto& arguments = info.entry.args;
  std::string path = operand.path == none ? "" : read_string(thread, arguments[operand.path]);
  if (path.starts_with('/')) return path;
  const int descriptor =
      operand.descriptor == none ? AT_FDCWD : static_cast<int>(arguments[operand.descriptor]);
  auto base = path_of_descriptor(thread, descriptor);
  if (!base || path.empty()) return base;
  return *base + "/" + path;
}

/// Replaces what differs from run to run: random names, and the process's number.
std::string without_chance(std::string path, pid_t process) {
  constexpr size_t fewest_random_digits = 8;
  for (const std::string_view prefix : {"tmp-", "old-"}) {
    for (size_t at = 0; (at = path.find(prefix, at)) != std::string::npos;) {
      at += prefix.size();
      const size_t end = std::min(path.find_first_not_of("0123456789abcdef", at), path.size());
      if (end - at >= fewest_random_digits) path.replace(at, end - at, "*");
    }
  }
  const std::string own = proc_entry(process, "");
  if (path.starts_with(own)) path.replace(0, own.size(), "/proc/self/");
  return path;
}

/// Tells the program's calls, which go through libc, from those that the dynamic loader and the
/// sanitizers make by themselves.
class ProgramCode {
 public:
  bool contains(pid_t process, uint64_t address) {
    if (end_ == 0) locate(process);
    return begin_ <= address && address < end_;
  }

 private:
  void locate(pid_t process) {
    std::ifstream maps(proc_entry(process, "maps"));
    bool has_loader = false;
    for (std::string line; std::getline(maps, line);) {
      const auto has = [&](const char* text) { return line.find(text) != std::string::npos; };
      has_loader = has_loader || has("/ld-linux") || has("/ld-2.");
      if (!has(" r-xp ") || !(has("/libc.so") || has("/libc-2."))) continue;
      begin_ = std::stoull(line, nullptr, 16);
      end_ = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
      return;
    }
    if (!has_loader) end_ = UINT64_MAX;
  }

  uint64_t begin_ = 0;
  uint64_t end_ = 0;
};

struct Options {
  enum class Mode { list, fail, kill };

  std::string report;
  Mode mode = Mode::list;
  /// An errno, or a signal.
  int number = 0;
  std::string call;
  char** command = nullptr;

  static Options parse(int count, char** arguments) {
    std::vector<std::string> words(arguments + 1, arguments + count);
    words.erase(std::find(words.begin(), words.end(), "--"), words.end());
    if (words.size() + 2 < static_cast<size_t>(count)) {
      char** command = arguments + words.size() + 2;
      if (words.size() == 2 && words[1] == "list") return {words[0], Mode::list, 0, "", command};
      if (words.size() == 4 && words[1] == "kill")
        return {words[0], Mode::kill, std::stoi(words[2]), words[3], command};
      if (words.size() == 4 && words[1] == "fail")
        return {words[0], Mode::fail, std::stoi(words[2]), words[3], command};
    }
    throw std::runtime_error(
        "usage: fail_call REPORT (list | fail ERRNO CALL | kill SIGNAL CALL) -- PROGRAM...");
  }
};

class Tracer {
 public:
  explicit Tracer(const Options& options) : options_(options) {}

  /// Returns the program's wait status.
  int run() {
    start();
    report_.open(options_.report);
    if (!report_) throw std::runtime_error("cannot write " + options_.report);
    resume(process_, 0);
    while (true) {
      int status = 0;
      const pid_t thread = waitpid(-1, &status, __WALL);
      check(thread, "waiting");
      if (WIFSTOPPED(status)) {
        resume(thread, handle_stop(thread, status));
      } else if (thread == process_) {
        return status;
      }
    }
  }

 private:
  void start() {
    process_ = fork();
    check(process_, "fork");
    if (process_ == 0) {
      if (ptrace(PTRACE_TRACEME, 0, 0L, 0L) == 0) execvp(options_.command[0], options_.command);
      perror(options_.command[0]);
      _exit(tracing_failed);
    }
    int status = 0;
    check(waitpid(process_, &status, 0), "waiting");
    if (!WIFSTOPPED(status)) throw std::runtime_error("the program did not start");
    constexpr long flags =
        PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    check(ptrace(PTRACE_SETOPTIONS, process_, 0L, flags), "tracing");
  }

  /// After the fault, the program runs at full speed.
  void resume(pid_t thread, long signal) const {
    const bool watching = !fired_ || thread == failing_thread_;
    check(ptrace(watching ? PTRACE_SYSCALL : PTRACE_CONT, thread, 0L, signal), "resuming");
  }

  /// Returns the signal to pass on.
  int handle_stop(pid_t thread, int status) {
    const int signal = WSTOPSIG(status);
    const int event = status >> 16;
    if (signal == (SIGTRAP | 0x80)) {
      handle_call(thread);
      return 0;
    }
    // ThreadSanitizer may start the program again, at other addresses.
    if (event == PTRACE_EVENT_EXEC) code_ = {};
    // Every new thread begins with a SIGSTOP that is meant for the tracer.
    return event != 0 || signal == SIGSTOP ? 0 : signal;
  }

  void handle_call(pid_t thread) {
    if (thread == failing_thread_) {
      set_result(thread, -options_.number);
      failing_thread_ = 0;
      return;
    }
    if (fired_) return;
    SyscallInfo info{};
    check(ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info), "reading a call");
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY) return;
    const auto call = name_of(thread, info);
    if (!call || (options_.mode != Options::Mode::list && *call != options_.call)) return;
    report_ << (thread == process_ ? "main" : "other") << '\t' << *call << '\n';
    if (options_.mode == Options::Mode::list) return;
    fired_ = true;
    if (options_.mode == Options::Mode::kill) {
      // A signal that can be caught arrives once the call is made.
      if (options_.number == SIGKILL) skip_call(thread);
      kill(process_, options_.number);
      return;
    }
    // Linux releases the descriptor even when close fails.
    if (info.entry.nr != SYS_close) skip_call(thread);
    failing_thread_ = thread;
  }

  std::optional<std::string> name_of(pid_t thread, const SyscallInfo& info) {
    const auto found = syscalls_.find(info.entry.nr);
    if (found == syscalls_.end() || !reaches_file_system(info)) return std::nullopt;
    std::string name = std::string(found->second.name) + " ";
    if (options_.mode != Options::Mode::list && !options_.call.starts_with(name))
      return std::nullopt;
    if (!code_.contains(process_, info.instruction_pointer)) return std::nullopt;
    const char* separator = "";
    for (const Operand& operand : found->second.operands) {
      const auto path = path_of(thread, info, operand);
      if (!path) return std::nullopt;
      name += separator + without_chance(*path, process_);
      separator = " -> ";
    }
    return name + " #" + std::to_string(++seen_[name]);
  }

  const Options& options_;
  const std::map<uint64_t, Syscall> syscalls_ = file_syscalls();
  std::ofstream report_;
  pid_t process_ = 0;
  ProgramCode code_;
  std::map<std::string, unsigned> seen_;
  bool fired_ = false;
  /// The thread that is between the entry and the exit of the failed call.
  pid_t failing_thread_ = 0;
};

}  // namespace

int main(int count, char** arguments) {
  try {
    const Options options = Options::parse(count, arguments);
    const int status = Tracer(options).run();
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  } catch (const std::exception& error) {
    std::cerr << "fail_call: " << error.what() << '\n';
    return tracing_failed;
  }
}
