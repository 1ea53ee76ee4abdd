"""The tasks by name."""

from mistakebound.tasks.classify.live import LiveClasses
from mistakebound.tasks.classify.task import Classification
from mistakebound.tasks.live import LiveRules
from mistakebound.tasks.multilabel.live import LiveLabelSets
from mistakebound.tasks.multilabel.task import Multilabel
from mistakebound.tasks.regress.live import LiveNumbers
from mistakebound.tasks.regress.task import Regression
from mistakebound.tasks.structured import StructuredTask
from mistakebound.tasks.tag.task import Tagging
from mistakebound.tasks.task import AnyTask, Task

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression, Multilabel)}
LIVE_RULES: dict[str, type[LiveRules]] = {
    "classify": LiveClasses,
    "regress": LiveNumbers,
    "multilabel": LiveLabelSets,
}
STRUCTURED_TASKS: tuple[type[StructuredTask], ...] = (Tagging,)


def task_named(name: str) -> type[AnyTask]:
    return next(task for task in (*TASKS.values(), *STRUCTURED_TASKS) if task.name == name)


def live_rules(task: Task) -> LiveRules:
    return LIVE_RULES[task.name](task)
