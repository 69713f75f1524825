#pragma once

#include "binary/finding.h"
#include "spec/fit.h"

namespace provision {

/// One reason why something does not fit. It stays a value until it is printed.
struct Mismatch {
  enum class Of {
    /// A pin or a prebuilt wheel, held against a row.
    build,
    /// A file on an index, held against a row.
    file,
    /// A row, held against a host.
    row,
    /// A package or a torch, for which a search of the sources has found nothing.
    search
  };
  /// What keeps a row from a host, as `explain` groups it.
  enum class Topic { none, build, platform, python, glibc, torch, driver, gpu, binaries };

  Of of = Of::build;
  Part part = Part::build;
  /// What it is for or needs, and what there is in its place.
  std::string wanted;
  std::string had;
  /// Empty where it is about a whole row, or where the caller names the build.
  std::string subject;
  /// For a file, its release. For a driver, `version` is the newest CUDA that it runs.
  std::string package;
  Version version;
  /// What lies behind it: other mismatches, or what a binary has shown.
  std::vector<Mismatch> causes;
  std::optional<Finding> finding;
  /// For a row, what decides the advice on how to pin other builds.
  Strings pins;
  bool is_declared = false;

  /// For a part of a build's key, or its tags.
  static Mismatch of_key(Part part, const Key& build, const Key& row, const Tags& tags = {});

  /// What follows the subject, as in "is for Python 3.11".
  std::string predicate() const;
  std::string describe() const;
  /// The edit that would help, for a file or a row.
  std::string fix() const;
  Topic topic() const;
  const char* topic_name() const;
};

using Mismatches = std::vector<Mismatch>;

/// Their predicates, joined by ", and ".
std::string describe_all(const Mismatches& mismatches);

/// Of files, the one that came closest, and of those the newest. Null if there is none.
const Mismatch* nearest_of(const Mismatches& files);

}  // namespace provision
