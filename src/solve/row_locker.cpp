#include "solve/row_locker.h"

#include "project/requirements_file.h"
#include "solve/conflict.h"
#include "solve/fixed_packages.h"
#include "solve/foreign_versions.h"
#include "spec/key_scanner.h"
#include "spec/packages.h"
#include "spec/torch.h"

namespace provision {
namespace {

enum class TorchGoes { first, last };

using Solved = Either<Solution, Impasse>;

/// Locks one row. "Fixed" packages have one possible version before solving: pins, direct URLs,
/// editable projects, and torch once it is chosen.
class RowLocker {
 public:
  RowLocker(const Leeway& leeway, const Manifest& manifest, const LockServices& services)
      : leeway_(leeway),
        request_(leeway.request),
        manifest_(manifest),
        services_(services),
        row_(request_.row),
        markers_(marker_values(row_.key.python, row_.key.platform)),
        adjustments_(request_.overrides, row_.without, markers_),
        limits_(request_.known_limits),
        foreign_(request_, markers_) {
    append(limits_, request_.new_limits);
    for (const Metadata& installed : request_.installed)
      services.namesakes.follow(manifest.index_for(installed.name), installed);
    for (const LockedRow* precedent : request_.precedents) {
      for (const LockedPackage& package : precedent->packages) {
        if (request_.options.upgrades(package.name)) continue;
        const LockedPackage* first = precedents_.emplace(package.name, &package).first->second;
        // Only the two sides of a merge give one row a package twice.
        if (first != &package && first == find_named(precedent->packages, package.name))
          second_choices_.emplace(package.name, package.version);
      }
    }
  }

  Either<LockedRow, Impasse> lock() {
    for (auto& [name, node] : lock_pins(row_, request_.precedents, services_)) fix(std::move(node));
    set_filter();
    collect_roots();
    // Source packages are described with the row's torch, so it goes first if it is settled.
    if (is_torch_open() && names_torch()) fix_torch_if_settled();
    for (const Editable& editable : request_.editables) fix_editable(editable);
    fix_direct_urls();
    if (is_torch_open() && is_only_torch_open()) fix_torch(required_torches()[0]);
    Solved solved = is_torch_open() ? solve_with_torch() : solve_for_fixed_torch({});
    if (!solved) return solved.why();
    return finish(std::move(*solved));
  }

 private:
  void fix(Node node) {
    services_.namesakes.follow(manifest_.index_for(node.package.name), node.metadata);
    append(node.metadata.requirements, added_by(limits_, node.package));
    node.metadata.requirements = adjustments_.of(node.metadata.requirements);
    const std::string name = node.package.name;
    fixed_[name] = std::move(node);
  }

  void set_filter() {
    const bool stated = !manifest_.glibc.empty();
    filter_ = {
        .runtime = {row_.key.python, row_.key.platform, stated ? manifest_.glibc : usual_glibc},
        .cooling_off = request_.options.cooling_off(manifest_),
        .newest_glibc = stated ? "" : request_.newest_glibc};
    for (const auto& [name, node] : fixed_)
      filter_.runtime.glibc = newer_of(filter_.runtime.glibc, node.package.glibc_floor());
    if (cooling_off_.empty() || !request_.options.exclude_newer.empty()) return;
    // What --exclude-newer has let in, such as an urgent fix, must not go back.
    for (const LockedRow* precedent : request_.precedents) {
      if (precedent->cooling_off != cooling_off_) continue;
      for (const LockedPackage& package : precedent->packages) filter_.settled.insert(package.file);
    }
  }

  Requirements applying(const Requirements& requirements) {
    Requirements kept;
    for (Requirement requirement : adjustments_.of(requirements)) {
      if (!requirement.applies(markers_) || includes(row_.absent, requirement.name)) continue;
      requirement.marker.clear();
      kept.push_back(std::move(requirement));
    }
    return kept;
  }

  void add_root(const Requirement& root) {
    roots_.push_back(root);
    always_.push_back(root);
  }

  void collect_roots() {
    for (const Pin& pin : row_.pins) {
      if (pin.group.empty()) add_root({pin.name});
    }
    for (const Requirements* list : {&request_.requirements, &request_.row.requirements}) {
      for (const Requirement& requirement : applying(*list)) add_root(requirement);
    }
    for (const auto& [name, group] : request_.groups) {
      groups_[name] = applying(group);
      append(roots_, groups_[name]);
    }
    adjustments_.take_all_devices_unless_named_in(roots_);
    if (row_.host_torch || includes(row_.without, "torch")) return;
    if (names_torch()) roots_.push_back({"torch"});
    if (!row_.key.torch.empty()) always_.push_back({"torch"});
  }

  bool names_torch() const {
    if (!row_.key.torch.empty()) return true;
    return !row_.alternative.backend.empty() && request_.base != nullptr &&
           find_named(request_.base->packages, "torch") != nullptr;
  }

  bool is_torch_open() const {
    const auto is_torch_by_url = [](const Requirement& root) {
      return root.name == "torch" && !root.url.empty();
    };
    return !row_.host_torch && !includes(row_.without, "torch") && !fixed_.contains("torch") &&
           std::ranges::none_of(roots_, is_torch_by_url);
  }

  bool is_only_torch_open() const {
    std::set<std::string> open;
    walk(roots_, fixed_, markers_, [&](const Node* /*dependent*/, const Requirement& requirement) {
      if (!fixed_.contains(requirement.name)) open.insert(requirement.name);
    });
    return open == std::set<std::string>{"torch"};
  }

  /// An alternative has its base row's source packages, so they are not built once for each.
  /// For another vendor's GPUs they often require other things.
  Row row_to_describe() const {
    const Backend& backend = row_.alternative.backend;
    if (backend.empty() || backend.is_for_other_gpus()) return row_;
    Row base = request_.row;
    base.key.backend = {};
    base.alternative = {};
    return base;
  }

  const LockedPackage* precedent(const std::string& name) const {
    const auto found = precedents_.find(name);
    return found == precedents_.end() ? nullptr : found->second;
  }

  /// What the roots, the fixed packages and the constraints ask of torch.
  std::vector<Specifier> asked_of_torch() const {
    Requirements asking = roots_;
    append(asking, request_.constraints);
    append(asking,
           those(request_.overrides, [](const Requirement& each) { return each.name == "torch"; }));
    std::vector<Specifier> specifiers;
    walk(asking, fixed_, markers_, [&](const Node* /*dependent*/, const Requirement& requirement) {
      if (requirement.name != "torch") return;
      // A version that the key rules out is reported later, with the package that asks for it.
      const auto exact = requirement.specifier.exact();
      if (!exact || torch_agrees(row_.key, {.torch = exact->without_local().str()}))
        specifiers.push_back(requirement.specifier);
    });
    return specifiers;
  }

  TorchRequest torch_request() const {
    TorchRequest wanted{.key = row_.key,
                        .filter = filter_,
                        .any_cuda_minor = !row_.declared,
                        .gpus = row_.alternative.gpus,
                        .may_skip_pytorch_index = request_.may_skip_pytorch_index};
    // A key lists every GPU that a pin has kernels for, so one of those is enough.
    for (const Arch& arch : row_.key.gpu.native) wanted.one_of_gpus.push_back(arch.processor());
    if (const LockedPackage* old = precedent("torch")) wanted.preferred = Version::of(old->version);
    if (const auto foreign = foreign_.version_of("torch")) wanted.preferred = foreign;
    // With a full version in the key torch does not move, and a conflict is reported as one.
    if (Version::of(row_.key.torch).release.size() < 3 || row_.key.torch_or_higher)
      wanted.specifiers = asked_of_torch();
    return wanted;
  }

  /// Not empty.
  TorchBuilds required_torches() const {
    const TorchRequest wanted = torch_request();
    TorchBuilds builds = published_torches(wanted, services_.index_client, Search::until_best);
    if (builds.empty()) throw no_torch_for(wanted, services_.index_client);
    return builds;
  }

  void fix_torch_if_settled() {
    const TorchBuilds builds = required_torches();
    const bool in_full = Version::of(row_.key.torch).release.size() >= 3;
    if (in_full && !row_.key.torch_or_higher) fix_torch(builds[0]);
  }

  void fix_torch(const TorchBuild& build) {
    Node node{entry_for(build.release), services_.index_client.metadata(build.release)};
    node.metadata.version = node.package.version;
    fix(node);
    chosen_torch_ = build;
    row_.key.torch = build.version().str();
    row_.key.torch_or_higher = false;
    row_.key.backend = build.backend;
    if (const auto abi = torch_cxx11abi(build.version(), build.backend, row_.key.platform))
      row_.key.cxx11abi = abi;
  }

  /// Stands for a torch that is not the solver's to choose.
  TorchBuild settled_torch() const {
    if (chosen_torch_) return *chosen_torch_;
    const Backend& backend = row_.key.backend;
    const Version in_key = row_.key.torch_or_higher ? Version() : Version::of(row_.key.torch);
    TorchBuild torch{{"torch", is_ngc_release(in_key) ? Version() : in_key, IndexRef::pypi()},
                     backend};
    if (const auto pinned = fixed_.find("torch"); pinned != fixed_.end()) {
      const LockedPackage& package = pinned->second.package;
      torch.release.version = lenient_version(package.version);
      if (package.origin.is_index()) {
        torch.release.index = package.origin.index();
        return torch;
      }
    }
    // Only the key can tell which folder goes with it, and a bare CUDA major names none.
    if (backend.excludes_cuda())
      torch.release.index = backend == Backend::rocm("") ? IndexRef{} : IndexRef::pytorch(backend);
    if (!backend.is_cuda() || backend == backend.shortened(1)) return torch;
    const Backend on_pypi = backend_on_pypi(in_key, filter_.runtime, services_.index_client);
    if (!on_pypi.empty() && !refines(on_pypi, backend))
      torch.release.index = IndexRef::pytorch(backend);
    return torch;
  }

  void fix_editable(const Editable& editable) {
    const Node node = lock_editable(editable, row_to_describe(), services_);
    fix(node);
    add_root({node.package.name, editable.extras});
  }

  /// A requirements file may give a source by its address alone.
  void name_sources_by_their_metadata() {
    for (const Requirement& root : those(roots_, is_named_after_address)) {
      if (fixed_.contains(root.name) || foreign_.checkout_of(root)) continue;
      const LockedPackage wanted = direct_package(root.name, root.url);
      const LockedPackage* old = precedent(root.name);
      for (const auto& [name, package] : precedents_) {
        if (old == nullptr && package->origin == wanted.origin &&
            package->subdirectory == wanted.subdirectory)
          old = package;
      }
      Node node = lock_address(root, nullptr, old, row_to_describe(), services_);
      const auto rename = [&](Requirements& list) {
        for (Requirement& each : list) {
          if (each.name == root.name && each.url == root.url) each.name = node.package.name;
        }
      };
      rename(roots_);
      rename(always_);
      for (auto& [name, group] : groups_) rename(group);
      fix(std::move(node));
    }
  }

  void fix_direct_urls() {
    name_sources_by_their_metadata();
    // An override's address is settled now, since the solver cannot be told of one.
    Requirements starts = roots_;
    append(starts, adjustments_.addresses());
    walk(starts, fixed_, markers_, [&](const Node* dependent, const Requirement& requirement) {
      if (requirement.url.empty() || fixed_.contains(requirement.name) ||
          includes(row_.absent, requirement.name))
        return;
      const std::optional<LockedPackage> foreign = foreign_.checkout_of(requirement);
      fix(lock_address(requirement, dependent, foreign ? &*foreign : precedent(requirement.name),
                       row_to_describe(), services_));
    });
  }

  /// A locked file stays, with its hash, even if the index now has other bytes under its name.
  LockedPackage entry_for(const Release& release) const {
    const LockedPackage* old = precedent(release.name);
    if (old == nullptr || old->pinned() || old->origin.index() != release.index ||
        old->file != release.file.name)
      return services_.index_client.lock_entry(release);
    if (release.file.yanked) services_.index_client.locate(*old);
    return *old;
  }

  Metadata describe(const Release& release) {
    Metadata metadata =
        release.sdist ? describe_sdist(release) : services_.index_client.metadata(release);
    services_.namesakes.follow(release.index, metadata);
    return metadata;
  }

  Metadata describe_sdist(const Release& release) {
    // Describing it may run its code.
    services_.namesakes.refuse({Namesakes::Wanted::of(release)});
    LockedPackage package = entry_for(release);
    const std::lock_guard one_build_at_a_time(building_);
    return services_.describe_unbuilt(package, row_to_describe());
  }

  OfferRules offer_rules() const {
    OfferRules rules{.filter = filter_,
                     .backend = request_.row.key.backend,
                     .limits = limits_,
                     .no_build = request_.options.no_build,
                     .presumes_cuda = presumes_cuda_,
                     .cuda = request_.cuda};
    for (const Requirement& root : roots_)
      rules.exact_roots.emplace(root.name, root.specifier.exact());
    if (!request_.is_spare) return rules;
    Strings& sdists = rules.known_sdists.emplace();
    for (const LockedPackage& package : request_.base->packages) {
      if (package.kind == LockedPackage::Kind::sdist) sdists.push_back(package.file);
    }
    return rules;
  }

  /// An alternative holds nothing back for a glibc that its base row needs anyway, nor does a row
  /// that has been moved to another CUDA.
  std::string glibc_floor() const {
    if (!row_.alternative.glibc.empty()) return filter_.runtime.glibc;
    return newer_of(filter_.runtime.glibc,
                    request_.base == nullptr ? request_.cuda.glibc : request_.base->glibc);
  }

  SearchTerms terms(const Requirements& roots, const Solution& earlier) {
    SearchTerms terms{
        .row = row_,
        .fixed = fixed_,
        .demands = {roots, request_.constraints, markers_},
        .installed = request_.installed,
        .adjustments = adjustments_,
        .describe = [this](const Release& release) { return describe(release); },
        .runtime = filter_.runtime,
        .manifest_name = request_.asked_by.empty() ? manifest_.name : request_.asked_by,
        .glibc_floor = glibc_floor(),
        .limits = limits_};
    terms.demands.locked = foreign_.versions();
    for (const auto& [name, package] : precedents_)
      terms.demands.locked.emplace(name, package->version);
    terms.preferences = terms.demands.locked;
    terms.second_choices = second_choices_;
    for (const auto& [name, release] : earlier.releases)
      terms.preferences[name] = release.version.str();
    return terms;
  }

  /// That PyPI has only a namesake of a package, or nothing, may be the whole cause of a conflict.
  std::optional<Error> namesakes_among(const std::vector<VersionSearch::Wish>& wishes,
                                       Offers& offers) const {
    const Strings asked = offers.names();
    std::vector<Namesakes::Wanted> unmet;
    for (const VersionSearch::Wish& wish : wishes) {
      const std::string& name = wish.requirement.name;
      const auto meets = [&](const Release& release) {
        return wish.requirement.specifier.allows(release.version);
      };
      if (name != "torch" && !is_stand_in(name) && includes(asked, name) &&
          std::ranges::none_of(offers.releases(name), meets))
        unmet.push_back({name, IndexRef::pypi()});
    }
    return services_.namesakes.refusal(unmet);
  }

  Solved search(const SearchTerms& given, Offers& offers, const TorchRequest* torch) {
    VersionSearch search(given, offers, services_.solver);
    VersionSearch::Answer answer = search.run();
    if (answer) {
      if (!request_.is_spare && !request_.newest_glibc.empty())
        answer->notes =
            search.floor().notes(*answer, given.demands, offers, filter_.newest_glibc != any_glibc);
      for (const Limit& limit : search.waived()) {
        answer->notes.push_back(fmt::format(
            "{} no longer keeps to {}, which the other requirements rule out; a plain `provision "
            "apply` shows whether it imports",
            limit.name, limit.requirement.value_or(Requirement{}).str()));
      }
      return std::move(*answer);
    }
    const std::vector<VersionSearch::Wish> wishes = search.wishes();
    if (const auto refusal = namesakes_among(wishes, offers))
      return Impasse{Conflict(refusal->what(), refusal->hint())};
    const Strings asked = offers.names();
    const bool chose_torch =
        is_torch_open() && (includes(asked, "torch") || includes(asked, another_torch));
    Impasse impasse{explain_conflict(answer.why(), wishes,
                                     {row_, fixed_, offers, services_.index_client, torch, limits_,
                                      request_.constraints, request_.overrides})};
    if (chose_torch) impasse.open_torch = torch_request();
    impasse.has_presumed = chose_torch && offers.has_presumed();
    return impasse;
  }

  Solved solve_for_fixed_torch(const Solution& earlier) {
    // A row that goes without its torch still wants the builds that go with it.
    const bool has_torch =
        includes(row_.without, "torch") ? !row_.key.torch.empty() : !is_torch_open();
    const auto torches = [=, this] {
      return has_torch ? TorchBuilds{settled_torch()} : TorchBuilds{};
    };
    Offers offers(offer_rules(), {lazy(torches)}, services_.index_client);
    const auto torch = fixed_.find("torch");
    if (torch != fixed_.end() && !torch->second.metadata.requirements.empty())
      offers.follow(settled_torch().release, torch->second.metadata);
    const TorchRequest wanted = torch_request();
    return search(terms(roots_, earlier), offers, chosen_torch_ ? &wanted : nullptr);
  }

  /// The solver settles its roots in order, so whichever comes last gives way.
  Solved search_with_torch(TorchGoes place, Offers& offers, const TorchRequest& wanted) {
    Requirements roots = roots_;
    const bool first = place == TorchGoes::first;
    if (first) roots.push_back({"torch"});
    std::ranges::stable_partition(
        roots, [&](const Requirement& root) { return (root.name == "torch") == first; });
    SearchTerms given = terms(roots, {});
    given.torch_gives_way = request_.new_limits.empty();
    if (wanted.preferred) given.preferences["torch"] = wanted.preferred->without_local().str();
    return search(given, offers, &wanted);
  }

  /// Torch gives way to its dependents, unless it is locked and they have versions for it.
  Solved search_among(const Lazy<TorchBuilds>& builds, Offers& offers, const TorchRequest& wanted) {
    Solved solution = search_with_torch(TorchGoes::last, offers, wanted);
    if (!solution) return solution;
    const auto torch = solution->releases.find("torch");
    if (torch == solution->releases.end() || !wanted.preferred || !request_.options.upgrade.empty())
      return solution;
    const TorchBuilds& all = builds.get();
    const Version locked = wanted.preferred->without_local();
    if (torch->second.version.without_local() == locked || all[0].version() != locked)
      return solution;
    // Only a torch that was kept back on purpose stays when a binary dislikes it.
    if (!request_.new_limits.empty() && all[0].version() > all[1].version()) return solution;
    return search_with_torch(TorchGoes::first, offers, wanted);
  }

  /// Solves torch together with its dependents.
  Solved solve_with_torch() {
    presumes_cuda_ = leeway_.presumes_cuda;
    const TorchRequest wanted = torch_request();
    const Lazy<TorchBuilds> builds =
        lazy([&] { return published_torches(wanted, services_.index_client, leeway_.reach); });
    Offers offers(offer_rules(), {builds, true}, services_.index_client);
    Solved solved = search_among(builds, offers, wanted);
    if (!solved) return solved;

    Solution& solution = *solved;
    bool settled = !offers.was_provisional();
    if (const auto torch = solution.releases.find("torch"); torch != solution.releases.end()) {
      const TorchBuild chosen = *std::ranges::find(
          builds.get(), torch->second.version.without_local(), &TorchBuild::version);
      const TorchBuild build = in_variant_named(chosen, solution);
      settled = settled && !build.release.index.is_pytorch() && build.backend == chosen.backend;
      fix_torch(build);
      solution.nodes["torch"] = fixed_.at("torch");
      solution.releases.erase(torch);
    }
    return settled ? solved : solve_for_fixed_torch(solution);
  }

  /// The solver sees no local versions of torch, and a dependent may have named one.
  TorchBuild in_variant_named(const TorchBuild& chosen, const Solution& solution) const {
    TorchRequest wanted = torch_request();
    if (!wanted.key.backend.empty()) return chosen;
    walk(roots_, solution.nodes, markers_, [&](const Node* /*dependent*/, const Requirement& need) {
      const auto exact = need.specifier.exact();
      if (need.name == "torch" && exact && !exact->local.empty())
        wanted.key.backend = key_of_torch(exact->str()).backend;
    });
    if (wanted.key.backend.empty() || wanted.key.backend == chosen.backend) return chosen;
    wanted.key.torch = chosen.version().str();
    const TorchBuilds builds =
        published_torches(wanted, services_.index_client, Search::until_best);
    if (builds.empty()) throw no_torch_for(wanted, services_.index_client);
    return builds[0];
  }

  bool leads_to_torch(const Requirement& root, const Nodes& nodes) const {
    bool found = false;
    walk({root}, nodes, markers_, [&](const Node* /*dependent*/, const Requirement& requirement) {
      found = found || requirement.name == "torch";
    });
    return found;
  }

  /// A version from before a package needed torch is no build of it for another CUDA.
  void require_same_use_of_torch(const Nodes& nodes) const {
    if (row_.alternative.backend.empty()) return;
    for (const Requirement& root : roots_) {
      const LockedPackage* usual = find_named(request_.base->packages, root.name);
      if (usual == nullptr || !includes(usual->needs, "torch") || leads_to_torch(root, nodes))
        continue;
      const std::string& version = nodes.at(root.name).package.version;
      if (version == usual->version) continue;
      throw Conflict(
          fmt::format("no version of {} that requires torch can have one for {}; only {} "
                      "is left, which requires none",
                      root.name, row_.key.backend.describe(), version),
          fmt::format("require `{}=={}` to take that", root.name, version));
    }
  }

  /// ROCm's and XPU's Triton have names of their own and the files of the plain one, so they serve
  /// whoever requires that.
  static void keep_one_triton(Nodes& nodes) {
    const auto plain = nodes.find(std::string(plain_triton));
    const auto torch = nodes.find("torch");
    if (plain == nodes.end() || torch == nodes.end() || plain->second.package.pinned()) return;
    const Requirements& of_torch = torch->second.metadata.requirements;
    const auto own = std::ranges::find_if(of_torch, [&](const Requirement& each) {
      return is_triton(each.name) && nodes.contains(each.name);
    });
    if (own == of_torch.end() || own->name == plain_triton) return;
    const std::string name = own->name;
    nodes.erase(plain);
    for (auto& [dependent, node] : nodes) {
      for (Requirement& each : node.metadata.requirements) {
        if (each.name == plain_triton) each.name = name;
      }
    }
  }

  LockedRow finish(Solution solution) {
    Nodes& nodes = solution.nodes;
    const auto releases = each_of(std::views::values(solution.releases), std::identity());
    auto chosen = each_of(releases, Namesakes::Wanted::of);
    if (chosen_torch_) chosen.push_back(Namesakes::Wanted::of(chosen_torch_->release));
    services_.namesakes.refuse(chosen);
    warn_of_unknown_ages(releases);
    if (chosen_torch_) warn_of_unknown_ages({chosen_torch_->release});
    parallel_for(releases.size(), 16,
                 [&](size_t i) { nodes.at(releases[i].name).package = entry_for(releases[i]); });
    for (auto& [name, node] : nodes) {
      if (is_gpu_package(name)) node.package.stated_cuda = only_cuda_in(node.metadata.requirements);
    }
    keep_one_triton(nodes);
    link(nodes, always_, groups_, markers_);
    if (request_.base != nullptr) require_same_use_of_torch(nodes);

    LockedRow locked{.name = row_.name,
                     .key = row_.key,
                     .host_torch = row_.host_torch,
                     .packages = in_install_order(nodes, markers_),
                     .alternative = row_.alternative,
                     .cooling_off = cooling_off_};
    for (const LockedPackage& package : locked.packages)
      locked.glibc = newer_of(locked.glibc, package.glibc_floor());
    for (const Limit& limit : limits_) {
      if (nodes.contains(limit.name)) add_unique(locked.limits, limit);
    }
    if (!request_.is_spare) report(solution.notes);
    if (request_.base == nullptr) foreign_.warn_of_moved(locked, services_.reporter);
    return locked;
  }

  void warn_of_unknown_ages(const std::vector<Release>& releases) const {
    for (const Release& release : releases) {
      if (!release.file.upload_time.empty() || manifest_.cooling_off.of(release.name).empty())
        continue;
      services_.reporter.get().warn(fmt::format(
          "the index `{}` states no upload times, so `exclude-newer` does not hold for its files",
          release.index.name));
    }
  }

  void report(const Strings& notes) {
    for (const std::string& note : notes) services_.reporter.get().info(note);
    for (const std::string& name : row_.without) {
      if (includes(row_.absent, name) || name == "torch" || adjustments_.has_left_out(name))
        continue;
      services_.reporter.get().warn(fmt::format(
          "`without` names {}, which nothing in {} requires; check its spelling", name, row_.name));
    }
  }

  const Leeway& leeway_;
  const LockRequest& request_;
  const Manifest& manifest_;
  const LockServices& services_;
  Row row_;
  MarkerValues markers_;
  Adjustments adjustments_;
  Limits limits_;
  ForeignVersions foreign_;
  ReleaseFilter filter_;
  std::string cooling_off_ = manifest_.cooling_off.str();
  std::map<std::string, const LockedPackage*> precedents_;
  std::map<std::string, std::string> second_choices_;
  /// All that is solved for; what of it is installed in any case; and the groups' parts.
  Requirements roots_;
  Requirements always_;
  Groups groups_;
  Nodes fixed_;
  std::optional<TorchBuild> chosen_torch_;
  bool presumes_cuda_ = request_.is_cuda_ours();
  std::mutex building_;
};

}  // namespace

Either<LockedRow, Impasse> try_to_lock(const Leeway& leeway, const Manifest& manifest,
                                       const LockServices& services) {
  auto answer = or_conflict([&] { return RowLocker(leeway, manifest, services).lock(); });
  if (!answer) return Impasse{answer.why()};
  return std::move(*answer);
}

}  // namespace provision
