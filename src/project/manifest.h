#pragma once

#include <map>

#include "project/build_spec.h"
#include "project/image_spec.h"
#include "project/pin.h"
#include "project/scope.h"
#include "project/source_spec.h"
#include "spec/cooling_off.h"
#include "spec/requirement.h"
#include "spec/toolkit_parts.h"
#include "spec/url.h"
#include "util/environ.h"
#include "util/error.h"

namespace provision {

/// Lists of requirements that are installed only when they are asked for, by name.
using Groups = std::map<std::string, Requirements>;

struct DeclaredRow {
  std::string name;
  Key key;
  Requirements requirements;
  Strings without;
  bool host_torch = false;
  size_t line = 0;
  Variables variables;
  std::optional<Nvcc> nvcc;

  /// Its name, or else its key.
  std::string label() const {
    return name.empty() ? key.str() + (host_torch ? "-host" : "") : name;
  }
};

struct IndexSpec {
  std::string name;
  std::string url;
  /// Globs over normalised names.
  Strings packages;
  /// It may hold other packages too, as pip's `--extra-index-url` does.
  bool is_extra = false;
};

struct Editable {
  std::string path;
  Strings extras;

  /// Reads "." and ".[dev,test]".
  static Editable parse(std::string_view text);
};

/// `[check]`. No lock depends on it.
struct CheckSpec {
  Strings skipped;
  /// A shell command.
  std::string test;
  bool imports = true;
};

/// A parsed wheels.toml.
struct Manifest {
  static constexpr int format = 1;
  static constexpr uint64_t most_bytes = 16'000'000;
  static constexpr size_t most_rows = 5'000;

  /// What messages call the file.
  std::string name;
  Requirements requirements;
  /// Each takes the place of every requirement of its name.
  Requirements overrides;
  Requirements constraints;
  Strings without;
  Groups groups;
  /// No lock depends on these.
  Strings default_groups;
  Strings requires_files;
  std::vector<Editable> editables;
  PythonVersions pythons;
  Strings platforms;
  std::string glibc;
  bool host_torch = false;
  Nvcc nvcc = Nvcc::automatic;
  /// The GPUs for which packages that compile at first use get their prebuilt kernels.
  std::optional<Archs> kernels;
  std::vector<Pin> pins;
  std::vector<DeclaredRow> rows;
  std::vector<IndexSpec> indexes;
  std::vector<BuildSpec> builds;
  std::vector<SourceSpec> sources;
  CheckSpec check;
  std::optional<ImageSpec> image;
  /// `[env]`. No lock depends on it.
  Variables variables;
  /// Another tool's lock, whose versions are kept where wheels.lock has none. No lock depends on
  /// it.
  std::string versions_from;
  CoolingOff cooling_off;
  /// The user's consent to files that run when Python starts. No lock depends on it.
  Strings allowed_pth;

  /// Throws one usage error that lists every problem, each with its line.
  static Manifest parse(std::string_view bytes, const std::string& name);
  static Manifest of(const Toml& root, const std::string& name);

  /// The declared row that has this name, or alone has these parts of a key. Throws a usage error
  /// if there is none.
  const DeclaredRow& require_row(const std::string& label) const;

  /// A row's own `nvcc`, or else the manifest's. `row` is null for a derived one.
  Nvcc nvcc_of(const DeclaredRow* row) const {
    return row == nullptr ? nvcc : row->nvcc.value_or(nvcc);
  }

  /// None if there is no such group or row.
  Requirements requirements_in(const Scope& scope) const;

  bool keeps_host_torch() const {
    return host_torch || std::ranges::any_of(rows, &DeclaredRow::host_torch);
  }
  /// The index that has claimed a package; empty if none has.
  std::string index_of(const std::string& package) const;
  /// That index, or else PyPI.
  IndexRef index_for(const std::string& package) const;
};

}  // namespace provision
