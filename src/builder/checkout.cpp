#include "builder/checkout.h"

#include "embedded/build_tools.py.h"
#include "util/error.h"
#include "util/hash.h"
#include "util/process.h"

namespace provision {
namespace {

class Git {
 public:
  Git(Session& session, const LockedPackage& package, const std::string& userinfo)
      : session_(session),
        package_(package),
        program_(find_program("git")),
        variables_(all_variables()) {
    if (program_.empty())
      throw Error(Code::failure,
                  fmt::format("{} comes from git, which is not installed", package.name),
                  "install git");
    std::erase_if(variables_, [](const auto& entry) {
      return includes(Strings{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}, entry.first);
    });
    variables_.insert_or_assign("GIT_TERMINAL_PROMPT", std::string("0"));
    variables_.emplace("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
    Url url = Url::of(package.origin.url());
    url.userinfo = userinfo;
    if (const std::string login = session_.http.credentials().git_login(url); !login.empty())
      offer_login(url, login);
  }

  /// Returns the commit.
  std::string check_out(const fs::path& folder) {
    const std::string id = sha256_of(package_.origin.url());
    const Lease lease = session_.cache.lock(id, package_.origin.url());
    const fs::path store = session_.cache.path("git") / id;
    make_folders(store);
    require(store, {"init", "--quiet", "--bare", "."});
    std::string wanted = package_.commit.empty() ? package_.revision : package_.commit;
    if (wanted.starts_with('-'))
      throw Error(Code::usage, fmt::format("`{}` is not a git revision", wanted),
                  "give a branch, tag or commit after the @");
    if (!is_hex(wanted, 40) || commit_of(store, wanted).empty()) {
      wanted = fetch(store, wanted);
      // git flushes only some of its files, and cannot mend a store that a crash has damaged.
      flush_volume(store);
    }
    std::string commit = commit_of(store, wanted);
    if (commit.empty()) {
      throw Error(
          Code::network, fmt::format("{} has no revision `{}`", package_.origin.url(), wanted),
          fmt::format("correct it, or if it was rewritten, run `provision lock --upgrade {}`",
                      package_.name));
    }
    require(store, {"update-ref", "refs/provision/" + commit, commit});
    require(store, {"clone", "--quiet", "--shared", "--no-checkout", ".", folder});
    require(folder, {"remote", "set-url", "origin", package_.origin.url()});
    require(folder, {"checkout", "--quiet", "--detach", commit});
    if (is_file(folder / ".gitmodules"))
      require(folder, {"submodule", "update", "--quiet", "--init", "--recursive"});
    return commit;
  }

 private:
  /// By variables, which stay out of process lists, and through a helper, which git asks only
  /// for this origin. An extra header would follow a redirect.
  void offer_login(const Url& url, const std::string& login) {
    variables_["PROVISION_GIT_LOGIN"] =
        fmt::format("username={}\npassword={}", before(login, ":"), after(login, ":"));
    uint64_t count = to_number(variable("GIT_CONFIG_COUNT")).value_or(0);
    // The empty value drops the user's own helpers, which would store the secret.
    for (const char* helper :
         {"", R"(!f() { test "$1" != get || printf '%s\n' "$PROVISION_GIT_LOGIN"; }; f)"}) {
      variables_[fmt::format("GIT_CONFIG_KEY_{}", count)] =
          fmt::format("credential.{}.helper", url.origin());
      variables_[fmt::format("GIT_CONFIG_VALUE_{}", count++)] = fmt::format("{}", helper);
    }
    variables_["GIT_CONFIG_COUNT"] = std::to_string(count);
  }

  Outcome git(const fs::path& folder, Strings arguments) const {
    arguments.insert(arguments.begin(), program_);
    return run({arguments, variables_, folder});
  }

  void require(const fs::path& folder, const Strings& arguments) const {
    const Outcome outcome = git(folder, arguments);
    if (outcome.ok()) return;
    throw Error(Code::network,
                fmt::format("cannot get {} from {}:\n{}", package_.name, package_.origin.url(),
                            indent(redact_urls(last_lines(outcome.err, 6)))),
                hint());
  }

  std::string hint() const {
    const Url url = Url::of(package_.origin.url());
    if (url.scheme != "ssh")
      return "check the address; for a private repository set GH_TOKEN, or use ~/.netrc or an ssh "
             "URL";
    return fmt::format(
        "ssh cannot ask questions here: run `git ls-remote {}` once to accept the host's key, and "
        "give a key that has a passphrase to `ssh-add`",
        shell_quote(package_.origin.url()));
  }

  std::string commit_of(const fs::path& store, const std::string& revision) const {
    return trim(git(store, {"rev-parse", "--verify", "--quiet", revision + "^{commit}"}).out);
  }

  /// Returns what names the wanted commit locally.
  std::string fetch(const fs::path& store, const std::string& wanted) const {
    if (session_.settings.network.offline && !package_.origin.url().starts_with("file:")) {
      throw Error(
          Code::network,
          fmt::format("{} is needed, and --offline forbids fetching it", package_.origin.url()),
          "run once without --offline, or apply a bundle");
    }
    session_.reporter.info(fmt::format("Fetching {}", package_.origin.url()));
    if (git(store, {"fetch", "--quiet", "--force", "--tags", "--", package_.origin.url(),
                    wanted.empty() ? "HEAD" : wanted})
            .ok()) {
      return before(read_file(store / "FETCH_HEAD"), "\t");
    }
    // A short commit, or a server that will not be asked for one.
    require(store, {"fetch", "--quiet", "--force", "--tags", "--", package_.origin.url(),
                    "+refs/heads/*:refs/heads/*"});
    return wanted;
  }

  Session& session_;
  const LockedPackage& package_;
  fs::path program_;
  Variables variables_;
};

}  // namespace

std::string check_out_git(Session& session, const LockedPackage& package,
                          const std::string& userinfo, const fs::path& folder) {
  return Git(session, package, userinfo).check_out(folder);
}

fs::path unpack_sdist(const fs::path& archive, const std::string& name, const fs::path& python,
                      const fs::path& folder) {
  make_folders(folder);
  const Outcome outcome = run({{python, "-I", "-S", "-W", "ignore", "-c", embedded::build_tools_py,
                                "unpack", archive, folder}});
  if (!outcome.ok())
    throw Error(
        Code::integrity,
        fmt::format("{} is not a usable source archive: {}", name, last_lines(outcome.err, 1)),
        "ask its publisher for a correct one");
  const Strings top = list_folder(folder);
  return top.size() == 1 && is_folder(folder / top[0]) ? folder / top[0] : folder;
}

}  // namespace provision
