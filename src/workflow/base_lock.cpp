#include "workflow/base_lock.h"

namespace provision {

std::unique_ptr<Base> open_base(Workspace& workspace, const ImageName& name, bool is_from_option) {
  Session& session = workspace.session;
  return std::make_unique<Base>(
      name, is_from_option ? current_folder() : workspace.project.location.folder,
      session.settings.insecure_registries, session.http, session.store, session.cache);
}

void lock_base(Workspace& workspace, bool upgrades, Lock& lock) {
  const std::optional<ImageSpec>& image = workspace.project.manifest.image;
  if (upgrades) lock.bases.clear();
  if (!image || !lock.lacks_base(image->base)) return;
  const LockedBase base{image->base.str(),
                        open_base(workspace, image->base, false)->current_digest()};
  workspace.session.reporter.info(fmt::format("Locked the base {} at {}", base.name, base.digest));
  lock.put(base);
}

}  // namespace provision
