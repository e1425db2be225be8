"""Studies: grids and lists of algorithms and tasks, run in turn or shared among hosts."""

from coco_jax.studies.run import Study, study

__all__ = ["Study", "study"]
