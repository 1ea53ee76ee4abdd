"""The tasks by name."""

from mistakebound.tasks.classify.task import Classification
from mistakebound.tasks.regress.task import Regression
from mistakebound.tasks.task import Task

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}
