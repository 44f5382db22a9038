"""The paths of release 0.1, `apn_core.lab.*`. Each gives the very module that it has become."""

import sys
from importlib.abc import InspectLoader, MetaPathFinder
from importlib.machinery import ModuleSpec

# For each package of apn_lab, the modules that moved there: "old" if it kept its last name, else "old>new".
MOVED = {
    "apn_core": "files weights",
    "apn_lab.system": "devices paths",
    "apn_lab.data": "data>digits mnist pixel_file questions.datasets trees.scenes trees.views",
    "apn_lab.speed": "fast kernel linear",
    "apn_lab.measure": "looks measures plain_probe scoring questions.compression questions.labels questions.recall "
    "trees.clusters trees.grouping trees.scoring>tree_scoring trees.shape",
    "apn_lab.train": "checkpoints training trees.muon trees.training>tree_training",
    "apn_lab.show": "diagrams plots widgets trees.editor trees.subtrees",
    "apn_lab.runs": "runs>run store studies worker questions.studies>studies trees.studies",
    "apn_lab.own": "own.digit_form own.fitting own.loading own.outputs own.pictures own.probes own.sources own.upload",
    "apn_lab.plans": "experiments profiles questions.plan>questions trees.plan>trees",
    "apn_lab.sweep": "audit cluster executors progress sweep>dispatch verify",
    "apn_lab.paper": "claims notebooks report tables verdicts questions.tables>question_tables "
    "trees.tables>tree_tables",
    "apn_lab.cli": "commands device_check __main__>main own.__main__>fit",
    "benchmarks": "bench.baseline bench.measure bench.plain bench.report",  # in a checkout only
}
NEW_NAMES = {
    f"apn_core.lab.{entry.partition('>')[0]}": f"{package}.{entry.replace('>', '.').split('.')[-1]}"
    for package, entries in MOVED.items()
    for entry in entries.split()
}
STUB = """
import sys, apn_lab.system.paths as paths
sys.path += [str(paths.ROOT)] * "{0}".startswith("benchmarks")
import {0} as new
if __name__ == "__main__":
    from apn_lab.cli.main import main
    sys.exit(main({1} + sys.argv[1:]))
sys.modules[__name__] = new
"""


class OldPaths(MetaPathFinder, InspectLoader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        is_package = any(old.startswith(f"{name}.") for old in NEW_NAMES)
        known = name in NEW_NAMES or (is_package and name.startswith("apn_core.lab."))
        return ModuleSpec(name, self, is_package=is_package) if known else None

    def get_source(self, name: str) -> str:
        return STUB.format(NEW_NAMES[name], ["train"] * (".own." in name)) if name in NEW_NAMES else ""


__path__: list[str] = []
sys.meta_path.append(OldPaths())
if __name__ == "__main__":
    exec(OldPaths().get_source("apn_core.lab.__main__"))
