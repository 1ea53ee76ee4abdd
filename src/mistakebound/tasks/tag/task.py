"""`Tagging`: a tag for each token of a sentence. Its kernels are imported only once they are needed."""

from collections.abc import Iterator
from typing import Any

from mistakebound.learners.state import Arrays
from mistakebound.tasks.course import Start
from mistakebound.tasks.output import Line, Shown, TextTable
from mistakebound.tasks.structured import Options, StructuredModel, StructuredTask
from mistakebound.tasks.tag.detection import holds_sentences
from mistakebound.words import counted

_MEASURES = ("precision", "recall", "f1")


class Tagging(StructuredTask):
    name, noun = "tag", "tagger"
    train_options = (
        *("learner", "params", "epochs", "seed", "shuffle", "task", "target", "drop", "format", "encoding"),
        *("model", "dev", "from_", "keep_average", "resume", "checkpoint_every"),
    )

    claims = staticmethod(holds_sentences)

    @staticmethod
    def start(data: Any, options: Options) -> Start:
        from mistakebound.tasks.tag.course import TaggerStart

        return TaggerStart(data, options)

    @staticmethod
    def restored(saved: dict[str, Any], arrays: Arrays) -> StructuredModel:
        from mistakebound.tasks.tag.parts import TaggerParts

        return TaggerParts.from_file(saved, arrays)

    @staticmethod
    def shown_evaluation(result: dict[str, Any]) -> Iterator[Shown]:
        sizes = f"{counted(result['tokens'], 'token')} in {counted(result['sentences'], 'sentence')}"
        yield Line(f"Accuracy  {result['accuracy']:.4f} on {sizes}", bold=True)
        if result["types"]:
            words = "Span F1   {f1:.4f}, with precision {precision:.4f} and recall {recall:.4f}"
            yield Line(words.format(**result), bold=True)
        yield Line()
        titles = ("Type", "Spans") if result["types"] else ("Tag", "Tokens")
        rows = [
            (name, f"{each['support']:,}", *(f"{each[key]:.4f}" for key in _MEASURES))
            for name, each in (result["types"] or result["tags"]).items()
        ]
        yield TextTable((*titles, "Precision", "Recall", "F1"), rows)
