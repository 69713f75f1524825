#pragma once

// The verdicts on rows for hosts that are only described.

#include "check/row_verdict.h"
#include "workflow/workspace.h"

namespace provision {

/// Fetches the row's wheels and checks them, on any machine. `--gpu` and `--driver` count.
RowVerdict check_row(Workspace& workspace, const LockedRow& row, const CheckPolicy& policy);

struct MatrixLine {
  std::string row;
  /// The oldest that runs it; empty if it needs none.
  std::string driver;
  /// For each GPU that was asked about.
  std::vector<bool> runs;
  Strings unread;
};

/// Judges every row on each GPU, by the binaries at hand.
std::vector<MatrixLine> matrix(Workspace& workspace, const std::vector<GpuModel>& gpus);
/// NVIDIA's common ones, and those of each other vendor that a row is for.
std::vector<GpuModel> gpus_for_matrix(Workspace& workspace);

}  // namespace provision
