#pragma once

// A row that leaves CUDA open takes PyPI's torch, or the newest CUDA of its other packages, which
// older drivers, some of NVIDIA's GPUs and all others cannot run. Its alternatives are the same row
// solved for those. A row and its alternatives are a family.

#include "host/host.h"
#include "rows/row.h"

namespace provision {

/// Those that this host's driver and GPUs can run, with the newest first.
Backends cuda_majors_for(const Host& host);
/// If the row leaves CUDA open and the host cannot run the newest, the row for the newest it can.
Row with_cuda_for(const Host& host, Row row);
/// The same, and for ROCm or XPU if that is what the host's GPUs need.
Row with_backend_for(const Host& host, Row row);

/// The alternatives that are locked along with a row, in order. None unless it leaves CUDA open.
std::vector<Alternative> usual_alternatives(const Row& row, const LockedRow& locked);
/// Those that serve AMD's or Intel's GPUs among these, in order: for each vendor one with the
/// newest torch, and one for each GPU in case that torch lacks it.
std::vector<Alternative> other_vendors_alternatives(const Row& row, const LockedRow& locked,
                                                    const Archs& gpus);
/// Whether this row already serves the hosts that an alternative is for.
bool covers(const LockedRow& row, const Alternative& alternative);

/// A base row's alternative, with its entry in the lock if it has one.
Candidate alternative_to(const Candidate& base, const Alternative& alternative);
/// Each row, followed by its locked alternatives.
std::vector<Candidate> with_alternatives(const std::vector<Candidate>& bases);
/// Leaves out each alternative whose base row is in the list.
std::vector<Candidate> without_alternatives(std::vector<Candidate> candidates);
/// A base row with these as its entries. They begin with its own, and must outlive the result.
Candidate with_family(Candidate base, const std::vector<LockedRow>& family);

/// Leaves out the alternatives that this host has not given a reason for, such as the CPU's
/// where nobody said `--gpu none`. One whose base row is not in the list was asked for, and stays.
std::vector<Candidate> meant_for(const Host& host, std::vector<Candidate> candidates);

/// Alternatives that the lock does not have, and that might fit a host which no locked row does.
std::vector<Candidate> missing_alternatives(const std::vector<Candidate>& candidates,
                                            const Host& host, bool glibc_is_open);

/// What "BASE/cpu", or "cpu" alone, would name if the lock had it.
std::vector<Candidate> alternatives_named(const std::vector<Candidate>& candidates,
                                          const std::string& name);

/// The member of a locked family that this host would take, or else its base row.
Candidate member_for(const Host& host, const Candidate& base);

}  // namespace provision
