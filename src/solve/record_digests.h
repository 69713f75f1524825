#pragma once

#include "index/index_client.h"

namespace provision {

/// Fills in `record` for the row's pins and large wheels. One that cannot be read by Range, and is
/// not in the cache, goes without.
void add_record_digests(LockedRow& row, const std::vector<const LockedRow*>& precedents,
                        IndexClient& index_client);

}  // namespace provision
