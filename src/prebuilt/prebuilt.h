#pragma once

#include "hosting/index_page.h"
#include "prebuilt/situation.h"
#include "prebuilt/sources.h"
#include "spec/key_guess.h"

namespace provision {

/// One wheel that could be pinned, with what is known of it so far.
struct Prebuilt {
  enum class Known { address, metadata, binaries };

  std::string name;
  /// With its local label, which a requirement may name.
  Version full_version;
  Version version;
  Key key;
  Tags tags;
  IndexFile file;
  /// Null for a pin of the manifest that is from no source.
  const Source* source = nullptr;
  /// Null unless it is in the manifest already.
  const Pin* pin = nullptr;

  Known known = Known::address;
  /// A pin that is not worth fetching to learn more.
  bool is_taken_as_stated = false;
  /// What its address or its pin says, before anything is read.
  Key stated;
  /// The torches that its address may mean, when `key` has none for that reason.
  Strings ambiguous_torch;
  /// What its metadata requires, and of that, what it asks of torch.
  Requirements requirements;
  std::vector<Specifier> torch_ranges;
  std::string glibc;
  std::string ptx_cuda;
  bool links_torch = false;
  /// Where its binaries overruled its address.
  Strings notes;

  /// Why it can serve nothing.
  std::optional<Error> fault;
  /// The binary check's verdicts, by `verdict_id`: why it was refused, or nothing.
  std::map<Situation::Id, std::optional<Mismatch>> verdicts;
  /// The situations whose GPU several of its siblings have turned out to lack.
  std::set<Situation::Id> doubted_for;
  /// It has been chosen for another situation.
  bool chosen = false;

  /// Nothing if the file is no wheel for Linux. `page_key` is what its page's address states.
  static std::optional<Prebuilt> listed(const IndexFile& file, const Source& source,
                                        const Key& page_key, KeyGuesser& guesser);
  static Prebuilt pinned(const Pin& pin, const Sources& sources, const Project& project);

  /// "flash-attn 2.8.3 for torch2.10+cu12-py3.12 from astral".
  std::string describe() const;
  bool names_gpu() const { return !stated.gpu.empty(); }
  /// Whether it links to a torch that nothing names.
  bool is_vague() const { return links_torch && key.torch.empty() && torch_ranges.empty(); }
  bool was_refused() const {
    return std::ranges::any_of(verdicts,
                               [](const auto& entry) { return entry.second.has_value(); });
  }
  /// Whether its address may come to hold other bytes.
  bool is_rolling() const;
};

}  // namespace provision
