"""How a command takes its flags, and what its `--help` prints: the options by purpose, then examples."""

from pathlib import PurePath
from typing import Any

from typer.core import TyperCommand

from mistakebound.errors import InputError

# The flags that a command lists first, in this order.
USUAL = {
    "train": "--model --target --task --kind --drop --metric --time --from --resume --verbose",
    "predict": "--id --proba --top --explain --interval --min-proba --scores",
    "evaluate": "--threshold --save --id --json",
    "stream": "--model --target --task --from --auto --resume --overwrite --delay --out --json",
    "compare": "--test --dev --target --learners --grid --metric --epochs --model --out",
    "curves": "--test --target --learners --epochs --out",
}
# Its other flags follow by purpose, and any that are not named here come last.
SECTIONS = {
    "Reading the input": "--target --task --label-separator --id --drop --kind --weight --positive --labels "
    "--format --sheet --header --skip-bad --encoding --decimal --day-first --first-index",
    "Features": "--scale --tiles --tile-columns --weighted-words --char-ngrams --hash-bits",
    "Learning": "--auto --learner --param --epochs --dev --seed --no-shuffle --no-intercept --init-scale",
    "Splitting and scoring": "--folds --cv-epochs --mistake-epochs --sizes --time --independent-rows "
    "--dev-labels --test-labels --repeats",
    "Rare classes and probabilities": "--class-weight --calibrate --threshold",
    "Stopping and going on": "--from --keep-average --resume --checkpoint-every",
    "On a cluster": "--cluster --shards",
}
_SECTION_OF = {flag: title for title, flags in SECTIONS.items() for flag in flags.split()}
FEW_OPTIONS = 14  # need no sections

EXAMPLES = {
    "train": [
        "churn.csv --target churned --model churn.model",
        "flats.csv --target rent --task regress --time listed --model rents.model",
        "tuesday.csv --from monday.model --model tuesday.model",
        "treebank.conllu --model tagger.model",
    ],
    "predict": [
        "churn.model new.csv --id customer --proba",
        "rents.model new.csv --interval 0.9",
        "tickets.model - --top 3 --min-proba 0.2",
    ],
    "evaluate": ["churn.model test.csv", "churn.model held-out.csv --threshold 0.3 --save"],
    "inspect": ["churn.model --top 20"],
    "export": ["churn.model churn.onnx"],
    "stream": ["events.csv --from churn.model --out reports", "- --auto --model live.model --resume"],
    "compare": ["train.csv --test test.csv --learners averaged,pa,arow --model best.model"],
    "curves": ["train.csv --epochs 10 --out reports"],
    "study": ["digits", "fashion-mnist --download"],
    "separable": ['"(a or b) and not c"', "iris.csv --positive setosa"],
    "compile": [""],
    "bound": ["iris.csv --positive setosa"],
}


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Only the last would count, and the others would be learnt from.
        if sum(word.partition("=")[0] == "--target" for word in args) > 1:
            raise InputError(
                "--target names one column. For several labels, put them in one, as in late|refund."
            )
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(str(each.metavar) for each in self._of_kind("argument", ctx)), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        options = {each.opts[0]: each for each in self._of_kind("option", ctx)}
        usual = USUAL.get(str(self.name), "").split()
        rest = "Other options" if usual else "Options"
        sections: dict[str, list] = {
            "Arguments": [(each.metavar, each.help or "") for each in self._of_kind("argument", ctx)],
            "Usual options": [_described(options[flag]) for flag in usual],
            **{title: [] for title in (*SECTIONS, rest)},
        }
        for flag, option in options.items():
            if flag not in usual:
                title = _SECTION_OF.get(flag, rest) if len(options) > FEW_OPTIONS else rest
                sections[title].append(_described(option))
        for title, lines in sections.items():
            if lines:
                with formatter.section(title):
                    formatter.write_dl(lines)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            for arguments in EXAMPLES[str(self.name)]:
                formatter.write(f"  mistakebound {self.name} {arguments}".rstrip() + "\n")

    def _of_kind(self, kind: str, ctx: Any) -> list[Any]:
        return [each for each in self.get_params(ctx) if each.param_type_name == kind]


def _described(option: Any) -> tuple[str, str]:
    names = " ".join(
        filter(None, [", ".join([*sorted(option.opts), *option.secondary_opts]), option.metavar])
    )
    default = option.show_default if isinstance(option.show_default, str) else option.default
    if option.required:
        return names, f"{option.help} Required."
    is_shown = isinstance(default, str | int | float | PurePath) and default is not False
    return names, f"{option.help} Default: {default}." if is_shown else option.help
