#pragma once

#include "host/python.h"
#include "resolve/locker.h"

namespace provision {

/// The options that every command takes.
struct Settings {
  std::string python;
  Strings gpus;
  std::string driver;
  std::string host_file;
  fs::path cache_dir;
  std::string index_url;
  /// "NAME=URL".
  Strings indexes;
  Strings mirrors;
  NetworkOptions network;
  std::string env;
  bool system = false;
  std::string python_mirror;
  std::string python_downloads_json;
  bool no_python_downloads = false;
  bool no_build = false;
};

/// The services of one run. Only `workflow` and `cli` see this; lower layers take what they use.
struct Session {
  Session(Settings chosen, Reporter& output);

  Settings settings;
  Reporter& reporter;
  Resources resources;
  /// For work on files.
  unsigned threads;
  Cache cache;
  Http http;
  Store store;
  Pythons pythons;
};

/// A project, with the services that depend on its indexes.
struct Workspace {
  Workspace(Session& owner, Project loaded);
  Workspace(Session& owner, const std::string& manifest);

  /// Finds a Python of this version, or has uv install one. Empty means any.
  Python require_python(const std::string& version);
  LockServices lock_services();

  Session& session;
  Project project;
  Indexes indexes;
  Catalog catalog;
  Uv uv;
};

/// What rows use where nothing names a Python and the host has none.
inline constexpr const char* fallback_python = "3.12";

}  // namespace provision
