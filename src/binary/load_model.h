#pragma once

#include "binary/finding.h"
#include "binary/package_code.h"

namespace provision {

/// Why one library will not load.
struct LoadFailure {
  /// From mild to grave.
  enum class Gravity {
    /// Something that the model cannot see may mend it.
    doubtful,
    /// This file will not load.
    file,
    /// The whole build is for another torch, CUDA or system.
    build
  };
  Gravity gravity;
  Cause cause;
};

Loader::Object object_in(const CheckedPackage& package, const Library& library,
                         const CheckHost& host);
/// One that knows of every library of these packages.
Loader loader_of(const std::vector<CheckedPackage>& packages, const CheckHost& host);

/// Tries libraries of an environment in the model of the loader, and says what stops each.
class LoadModel {
 public:
  /// Both must outlive this object.
  LoadModel(const std::vector<CheckedPackage>& packages, const CheckHost& host);

  /// Null if the environment has none.
  const CheckedPackage* torch() const { return torch_; }
  /// A torch with no module of its own loads whatever it holds from Python.
  bool torch_loads_by_hand() const;
  PackageCode& code_of(const std::string& package) { return code_.at(package); }

  struct Result {
    /// The gravest, or of those the first.
    std::optional<LoadFailure> failure;
    /// What is worth knowing although it stops nothing.
    std::vector<Cause> notes;
    /// The name of each library that it found, itself or through another.
    Strings found;
  };
  /// Loads one of torch's libraries for good, as `import torch` does before any extension loads.
  Result preload(const Library& library);
  bool is_loaded(const std::string& soname) const { return with_torch_.contains(soname); }
  /// Tries a library after `import torch`, and if it has no need of torch, without that too.
  Result try_load(const CheckedPackage& package, const Library& library);

 private:
  /// One library on its way into a process.
  struct Attempt {
    const CheckedPackage& package;
    Loader::Process& process;
    /// What it has brought in, itself first.
    std::vector<Loader::Object> loaded;
    /// A library was not found, so nobody knows which symbols it has.
    bool incomplete = false;
    Result result;

    void fail(const std::optional<LoadFailure>& failure);
  };

  Loader::Object object_of(const CheckedPackage& package, const Library& library) const {
    return object_in(package, library, host_);
  }
  Result load_into(Loader::Process& process, const CheckedPackage& package, const Library& library);
  void follow_links(Attempt& attempt);
  bool is_loaded_beforehand(const CheckedPackage& package, const Loader::Object& library,
                            const Loader::Link& link);
  std::optional<LoadFailure> unusable_file(const Library& library) const;
  std::optional<LoadFailure> rejected(const Loader::Object& object) const;
  std::optional<LoadFailure> runtime_beyond_driver(const Attempt& attempt) const;
  std::optional<LoadFailure> missing_library(const CheckedPackage& package,
                                             const Loader::Link& link) const;
  std::optional<LoadFailure> missing_version(const Loader::Link& link) const;
  std::optional<LoadFailure> missing_torch_symbols(const Attempt& attempt,
                                                   const Loader::Object& object) const;
  std::optional<LoadFailure> missing_driver_symbols(const Attempt& attempt,
                                                    const Loader::Object& object);
  std::optional<LoadFailure> missing_other_symbols(const Attempt& attempt,
                                                   const Loader::Object& object);
  std::optional<Cause> note_on(const CheckedPackage& package, const Loader::Link& link) const;

  const std::vector<CheckedPackage>& packages_;
  const CheckHost& host_;
  const CheckedPackage* torch_;
  const CheckedPackage* numpy_;
  std::map<std::string, PackageCode> code_;
  Loader loader_;
  /// Every library of a package that exports symbols of torch's.
  std::vector<const Elf*> torch_exporters_;
  Loader::Process bare_;
  Loader::Process with_torch_;
};

}  // namespace provision
