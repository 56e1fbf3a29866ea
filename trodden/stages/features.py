"""Stage: what the modules make of the latest monthly profiles."""

from clickstream.calendar import day_name
from mr.host_modules import HostModules, HostSpec
from storage.files import fingerprint
from storage.manifest import Manifest, Partition
from storage.profiles import Covering
from trodden.module_chain import check_loads, read_chain
from trodden.profile_index import newest, profile_days
from trodden.project import Project
from trodden.stages.base import Night

FEATURES, LATEST = "features", "latest"
DATASETS = (FEATURES,)
_VERSION = 1


def stale(project: Project, manifest: Manifest) -> str | None:
    stored, wanted = manifest.dataset(FEATURES).get(LATEST), _fingerprint(project, manifest)
    if (stored.fingerprint if stored else None) == wanted:
        return None
    return "run the modules" if wanted else "drop the stored features"


def build(night: Night, manifest: Manifest) -> Manifest:
    if (wanted := _fingerprint(night.project, manifest)) is None:
        return manifest.with_dataset(FEATURES, {})
    spec, profiles = hosting(night.project, manifest)
    check_loads(spec.chain)
    files = night.runner.run(
        HostModules, night.project.store, spec, [profiles.part(n) for n in profiles.parts]
    )
    partition = Partition(wanted, tuple(sorted(files, key=lambda file: file.shard)))
    return manifest.with_dataset(FEATURES, {LATEST: partition})


def hosting(project: Project, manifest: Manifest) -> tuple[HostSpec, Covering]:
    """The host's settings and the profiles that it reads."""
    monthly, last_day = newest(manifest, "monthly"), max(profile_days(manifest), default=0)
    spec = HostSpec(read_chain(project), day_name(last_day + 1))
    return spec, Covering(list(monthly.files) if monthly else [], [])


def _fingerprint(project: Project, manifest: Manifest) -> str | None:
    """None if no features are to be kept."""
    keep, monthly = project.settings.features.keep, newest(manifest, "monthly")
    if monthly is None or not (bool(project.settings.modules) if keep is None else keep):
        return None
    return fingerprint(monthly.fingerprint, read_chain(project), _VERSION)
