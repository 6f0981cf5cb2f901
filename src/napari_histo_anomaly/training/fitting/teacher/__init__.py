"""The large networks that a first pass learns from, and the fine-tuning that makes one."""

from napari_histo_anomaly.training.fitting.teacher.networks import (
    TEMPERATURE,
    SecondLookTeacher,
    Teacher,
    TimmTeacher,
    open_teacher,
    pooled,
)
