"""The tasks by name."""

from mistakebound.tasks.classify.task import Classification
from mistakebound.tasks.regress.task import Regression
from mistakebound.tasks.structured import StructuredTask
from mistakebound.tasks.tag.task import Tagging
from mistakebound.tasks.task import AnyTask, Task

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}
STRUCTURED_TASKS: tuple[type[StructuredTask], ...] = (Tagging,)


def task_named(name: str) -> type[AnyTask]:
    return next(task for task in (*TASKS.values(), *STRUCTURED_TASKS) if task.name == name)
