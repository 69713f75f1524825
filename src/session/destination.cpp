#include "session/destination.h"

#include "install/transaction.h"
#include "session/python_choice.h"
#include "session/tool_settings.h"
#include "util/environ.h"
#include "util/hash.h"

namespace provision {

Destination::Destination(Session& session, Environment environment)
    : session_(session), prefix_(environment.prefix), environment_(std::move(environment)) {
  lock_and_recover();
}

Destination::Destination(Session& session, const Location& manifest, Access access, Prefer prefer)
    : session_(session) {
  const Settings& settings = session.settings;
  if (settings.system) {
    const auto python = settings.python.empty() ? system_python(session) : named_python(session);
    if (!python)
      throw Error(Code::usage, "--system was given, and there is no such Python on PATH",
                  "name one with --python, or leave --system out to get a venv");
    environment_ = Environment::of_interpreter(*python);
    prefix_ = environment_->prefix;
    if (access == Access::write) make_folders(prefix_);
  } else {
    const ChosenPrefix chosen = choose_prefix(settings, manifest, prefer);
    prefix_ = chosen.path;
    if (!chosen.note.empty() && access != Access::look) session.reporter.note(chosen.note);
    // Locked before it is read, since another process may be creating it.
    if (access == Access::write && is_folder(prefix_)) lock();
    if (lock_ && !lock_->still_names(prefix_)) lock_.reset();
    environment_ = Environment::open(prefix_, session.pythons);
  }
  if (!environment_ && access == Access::write) existed_ = nearest_existing(prefix_);
  if (!environment_ || access == Access::look) return;
  if (const PythonVersion wanted = requested_python(session);
      !wanted.empty() && wanted != environment_->python.version) {
    throw Error(Code::usage,
                fmt::format("{} has Python {}, and --python asks for {}", prefix_.string(),
                            environment_->python.version.str(), wanted.str()),
                "give --env a new folder, or leave --python out");
  }
  if (access == Access::read && is_under_test()) return;
  // A user to whom the state is closed can still run programs there.
  if (access == Access::write || is_allowed(environment_->state() / "pending", Use::see) ||
      awaits_proof(*environment_))
    lock_and_recover();
  if (access == Access::read) lock_.reset();
  // A flush that costs nothing now spares a proof after the next boot.
  if (is_allowed(environment_->state(), Use::write) && unflushed_mark_of(*environment_).is_ripe() &&
      are_disks_idle())
    flush_and_unmark(*environment_, session.cache);
}

void flush_and_unmark(const Environment& environment, const Cache& cache) {
  flush_volume(environment.state());
  unflushed_mark_of(environment).remove();
  cache.flush();
}

void Destination::prove_after_crash() {
  const Environment& environment = environment_.value();
  // Whoever may not remove the mark remembers the proof instead.
  const std::string proof = sha256_of(fmt::format("{} {} {}", boot_id(), prefix_.string(),
                                                  unflushed_mark_of(environment).time_ns()));
  const bool is_writable = is_allowed(environment.state(), Use::write);
  if (!is_writable && session_.cache.recall("proofs", proof)) return;

  session_.reporter.info(fmt::format(
      "The machine has restarted since {} was made, so its files are checked", prefix_.string()));
  losses_ = CrashLosses::of(environment, session_.threads);
  if (!losses_.files.empty()) {
    session_.reporter.warn(fmt::format("a crash has damaged {} of {}: {}",
                                       counted(losses_.files.size(), "file"), prefix_.string(),
                                       join_some(losses_.files, 1)));
  } else if (is_writable) {
    std::exchange(losses_, {}).expose(environment);
    // A container gets a new boot on a machine that has not stopped.
    flush_and_unmark(environment, session_.cache);
  } else if (losses_.empty()) {
    session_.cache.remember("proofs", proof, "");
  }
}

void Destination::require_no_losses(Code code) const {
  if (losses_.empty()) return;
  const bool is_writable = is_allowed(environment_.value().state(), Use::write);
  throw Error(code, fmt::format("a crash has damaged {}", prefix_.string()),
              fmt::format("mend it with `provision apply`{}",
                          is_writable ? "" : ", as a user who may write there"));
}

bool Destination::expose_losses() {
  if (losses_.empty()) return false;
  const Environment& environment = environment_.value();
  if (!is_allowed(environment.state(), Use::write)) require_no_losses(Code::stale);
  if (!lock_) {
    lock();
    recover(environment, session_.reporter);
  }
  if (!awaits_proof(environment)) return false;
  losses_.expose(environment);
  return true;
}

bool Destination::is_under_test() const {
  const fs::path tested = variable(under_test);
  return !tested.empty() && is_same_file(tested, prefix_);
}

void Destination::lock() {
  if (is_under_test()) {
    throw Error(Code::usage,
                fmt::format("{} is being tested, and this command would wait for that test",
                            prefix_.string()),
                "take it out of `test` in [check], or run it after the apply");
  }
  lock_.emplace(prefix_, prefix_.string(), session_.reporter);
}

void Destination::lock_and_recover() {
  if (!lock_) lock();
  if (!environment_) return;
  recover(*environment_, session_.reporter);
  if (awaits_proof(*environment_)) prove_after_crash();
  if (environment_->kind == Environment::Kind::venv)
    environment_ = Environment::venv(prefix_, environment_->python);
}

const Environment& Destination::require(Code code) const {
  if (!environment_)
    throw Error(code, fmt::format("there is no environment at {}", prefix_.string()),
                "create it with `provision apply`, or name one with --env or --system");
  return *environment_;
}

void Destination::require_unmanaged() const {
  const auto refusal = environment_ ? environment_->externally_managed() : std::nullopt;
  if (!refusal || pip_may_break_system_packages()) return;
  throw Error(Code::usage,
              fmt::format("the Python in {} is externally managed\n\n{}", prefix_.string(),
                          indent(*refusal)),
              "use a venv (leave --system out), or pass --break-system-packages");
}

bool Destination::claim() {
  while (!lock_ || !lock_->still_names(prefix_)) {
    make_folders(prefix_);
    lock();
  }
  environment_ = Environment::open(prefix_, session_.pythons);
  lock_and_recover();
  return !environment_;
}

void Destination::abandon() {
  for (fs::path folder = prefix_; folder != existed_; folder = folder.parent_path()) {
    if (path_exists(folder) && !remove_if_empty(folder)) return;
  }
}

}  // namespace provision
