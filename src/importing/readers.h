#pragma once

// One reader for each format. All that they share is in the Collector.

#include "importing/collector.h"
#include "project/requirements_file.h"

namespace provision {

void read_requirements(const RequirementsFile& file, Collector& collector);
void read_pyproject(const Toml& root, Collector& collector);
/// `root` is a pixi.toml, or the `tool.pixi` of a pyproject.toml.
void read_pixi(const Toml& root, Collector& collector);
void read_conda(const std::string& text, Collector& collector);

/// A conda package, as conda's environments and pixi both have them.
struct CondaPackage {
  std::string name;
  /// In conda's own notation, such as "=1.11" or ">=2.2,<2.3".
  std::string versions;
  std::string build;
};

/// Takes Python, torch and its CUDA, and reports any other package.
void read_conda_package(const CondaPackage& package, const std::string& line, Section& section,
                        Collector& collector);

}  // namespace provision
