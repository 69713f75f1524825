#pragma once

// What the commands that read sources share.

#include "cli/command.h"
#include "workflow/find.h"

namespace provision {

/// `--community`, `--from` and `--refresh`.
Options source_options();
/// `usual` is what is refreshed without `--refresh`.
FinderOptions finder_options_from(const Arguments& arguments, Refresh usual);

Option torch_option();
/// `--key` and `--torch` together.
Key wanted_key_from(const Arguments& arguments);

Json build_json(const ShownBuild& build);

}  // namespace provision
