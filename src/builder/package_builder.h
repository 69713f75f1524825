#pragma once

#include "builder/build_environment.h"

namespace provision {

/// sdist, git and editable packages. Each is built into a wheel that is cached by source and row,
/// and from there on is installed like any other.
class PackageBuilder {
 public:
  /// Whether a package of this name is known to be of no use without a CUDA compile.
  using NeedsKernels = std::function<bool(const std::string& name)>;

  PackageBuilder(Session& session, const Project& project, IndexClient& index_client,
                 Namesakes& namesakes, Uv& uv, NeedsKernels needs_kernels)
      : session_(session),
        project_(project),
        index_client_(index_client),
        namesakes_(namesakes),
        uv_(uv),
        needs_kernels_(std::move(needs_kernels)) {}

  /// The services of the layers below, with their calls for source packages leading here.
  LockServices lock_services();
  SyncServices sync_services();
  BuildServices build_services() { return {session_, project_, lock_services(), sync_services()}; }

  /// What a package's receipt holds: a wheel's hash, or a digest of a source and the row's key.
  std::string identity_of(const LockedPackage& package, const Key& key) const;

  /// Puts the source into `scratch`, and returns the project's folder. An editable project stays
  /// where it is. Fills in the package's commit, or its hash and size.
  fs::path check_out(LockedPackage& package, const fs::path& scratch);

  /// The package's metadata, by building it if it does not state it.
  Metadata describe(LockedPackage& package, const Row& row);

  /// Locks what each source package of the row is built with.
  void lock_builds(LockedRow& row, const std::vector<const LockedRow*>& precedents,
                   const LockOptions& options);

  /// All that an editable project is built with: what the lock has, and what its backend asks for.
  /// The row's name is the one under which a build looks for it in a bundle.
  LockedRow tools_to_bundle(const LockedPackage& package, const LockedRow& row);

  /// Its wheel: from the cache, from a bundle, or by building it now.
  FetchRequest built_wheel(const LockedPackage& package, const LockedRow& row);

 private:
  /// What a source says of its build.
  struct BuildNeeds {
    Requirements requirements;
    bool with_torch = false;
    CodeTree::Cuda cuda = CodeTree::Cuda::none;

    static BuildNeeds of(const CodeTree& tree) {
      return {tree.build_requirements, tree.imports_torch, tree.cuda()};
    }
  };

  fs::path any_python();
  BuildNeeds needs_of(const LockedPackage& package);
  fs::path unpack(LockedPackage& package, const fs::path& folder);
  Row local_row_for(const Row& row);
  std::optional<Metadata> ask_backend(const LockedPackage& package, const CodeTree& tree,
                                      const Row& local, const std::string& identity);
  Metadata describe_for_any_vendor(const LockedPackage& package, const CodeTree& tree,
                                   const Row& row);
  Metadata describe_by_building(const LockedPackage& package, const CodeTree& tree, const Row& row);
  std::optional<FetchRequest> earlier_build(const std::string& name, const std::string& identity);
  BuildNeeds asked_needs(const LockedPackage& package, const CodeTree& tree, const LockedRow& row);
  std::vector<LockedPackage> bundled_tools(const LockedPackage& package, const LockedRow& row);
  std::string identity_with_gpus(const LockedPackage& package, const Key& key,
                                 const std::string& installed);
  Requirements undeclared_needs(const LockedPackage& package) const;
  using Work = std::function<void(BuildEnvironment& environment, const fs::path& scratch)>;
  void in_environment(const LockedPackage& package, const CodeTree& tree,
                      BuildEnvironment::Recipe recipe, const Work& work);
  bool may_compile_cuda(const LockedPackage& package, const Row& row) const;
  bool gets_toolkit(const LockedPackage& package, CodeTree::Cuda cuda, const Row& row) const;
  Variables prepare_cuda(BuildEnvironment& environment, const LockedPackage& package,
                         const CodeTree& tree, const GpuCode& targets);
  FetchRequest build(const LockedPackage& package, const CodeTree& tree,
                     BuildEnvironment::Recipe recipe, const std::string& identity,
                     const GpuCode& targets);
  FetchRequest keep_built(const std::string& name, const fs::path& wheel,
                          const std::string& identity, bool is_only_copy);
  void require_builds_allowed(const LockedPackage& package) const;

  Session& session_;
  const Project& project_;
  IndexClient& index_client_;
  Namesakes& namesakes_;
  Uv& uv_;
  NeedsKernels needs_kernels_;
  /// Of the sources that have been read, so that each row does not fetch them again.
  std::map<std::string, BuildNeeds> build_needs_;
};

}  // namespace provision
