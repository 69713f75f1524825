#pragma once

#include "host/python.h"
#include "store/store.h"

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
  /// "NAME=URL".
  Strings sources;
  Strings insecure_registries;
  bool no_default_sources = false;
  NetworkOptions network;
  std::string env;
  bool system = false;
  bool active = false;
  std::string python_mirror;
  std::string python_downloads_json;
  bool no_python_downloads = false;
  bool no_build = false;
  Archives archives = Archives::automatic;
  /// Beside the manifest's `allow-pth`.
  Strings allowed_pth;
  /// For each import of a trial.
  std::chrono::seconds import_timeout{120};
};

/// The services of one run. Layers below this one take only those that they use.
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

}  // namespace provision
