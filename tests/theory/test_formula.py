import itertools
import random

import pytest

from mistakebound.errors import InputError
from mistakebound.theory.formula import MAX_DEPTH, MAX_VARIABLES, truth_table

SPELLINGS = {
    "~": ["~", "!", "¬", " not ", " NOT "],
    "&": ["& ", "&&", "∧", " and ", " And "],
    "^": ["^", "⊕", " xor "],
    "|": ["| ", "||", "∨", " or "],
}
NAMES = ["a", "x1", "x₂", "größe", "android", "nota", "_", "2nd"]


def slow_value(tokens, values):
    """Splits at the last loosest operator outside brackets. Raises SyntaxError for a malformed list."""
    depths = list(itertools.accumulate((token == "(") - (token == ")") for token in tokens))
    for symbol, combine in (("|", max), ("^", lambda a, b: a != b), ("&", min)):
        places = [i for i, token in enumerate(tokens) if token == symbol and depths[i] == 0]
        if places:
            return combine(
                slow_value(tokens[: places[-1]], values), slow_value(tokens[places[-1] + 1 :], values)
            )
    if tokens[:1] == ["~"]:
        return not slow_value(tokens[1:], values)
    if tokens[:1] == ["("] and tokens[-1] == ")":
        return slow_value(tokens[1:-1], values)
    if len(tokens) == 1 and tokens[0] in values:
        return values[tokens[0]]
    raise SyntaxError


def random_tokens(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return [rng.choice([*NAMES[: rng.randint(1, len(NAMES))], "0", "1"])]
    left, right = random_tokens(rng, depth - 1), random_tokens(rng, depth - 1)
    return rng.choice([["~", *left], ["(", *left, ")"], *([*left, symbol, *right] for symbol in "&^|")])


def test_agrees_with_a_slow_parser_on_formulas_good_and_damaged():
    rng, accepted, refused = random.Random(0), 0, 0
    for _ in range(1500):
        tokens = random_tokens(rng, 4)
        if rng.random() < 0.5:
            place = rng.randrange(len(tokens))
            tokens[place : place + rng.randint(0, 1)] = rng.sample([*"()~&^|a"], rng.randint(0, 2))
        spelled = (rng.choice(SPELLINGS.get(token, [f"{token} ", f"{token}\t\n"])) for token in tokens)
        text = "".join(spelled)
        names = list(dict.fromkeys(token for token in tokens if token in NAMES))
        assignments = [
            {"0": False, "1": True} | {name: bool(row >> i & 1) for i, name in enumerate(names)}
            for row in range(2 ** len(names))
        ]
        try:
            expected = [slow_value(tokens, values) for values in assignments]
        except SyntaxError:
            refused += 1
            with pytest.raises(InputError, match="column"):
                truth_table(text)
        else:
            accepted += 1
            table = truth_table(text)
            assert (list(table.variables), table.values.tolist()) == (names, expected), text
    assert min(accepted, refused) > 300


def test_any_text_gives_a_table_or_a_printable_error():
    rng, messages = random.Random(1), []
    for _ in range(3000):
        text = "".join(rng.choices("ab01 ()[]~&|^¬∧∨⊕\0\x1b\n.'\"\\é²\u0301\udc80😀", k=rng.randrange(8)))
        try:
            table = truth_table(text)
        except InputError as error:
            messages.append(str(error))
        else:
            assert len(table.values) == 2 ** len(table.variables)
    assert all(line.isprintable() for message in messages for line in message.split("\n"))


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("x1 & & x2", 6, "expected a variable"),
        ("x1 x2", 4, "expected an operator"),
        ("a & (b | c", 5, "never closed"),
        ("a | b)", 6, "found '\\)'"),
        ("[a | b)", 7, "or '\\]'"),
        ("a and  ", 6, "the formula ends"),
        ("", 1, "the formula ends"),
        ("a & b+c", 6, "'\\+' is neither"),
        ("a & 2", 5, "0 and 1"),
        ("a | " * 50 + "$", 201, "neither"),
    ],
)
def test_an_error_points_at_its_place(text, column, cause):
    with pytest.raises(InputError, match=f"column {column}: .*{cause}") as caught:
        truth_table(text)
    _, excerpt, caret = str(caught.value).split("\n")
    assert excerpt[caret.index("^") :] == text[column - 1 : column + 29]


def test_code_is_not_run(tmp_path):
    with pytest.raises(InputError):
        truth_table(f"open({str(tmp_path / 'made')!r}, 'w')")
    assert not list(tmp_path.iterdir())


def test_limits_are_reached_and_not_passed():
    assert truth_table("&".join(f"x{i}" for i in range(MAX_VARIABLES))).values.sum() == 1
    assert truth_table("(" * MAX_DEPTH + "a" + ")" * MAX_DEPTH).values.tolist() == [False, True]
    with pytest.raises(InputError, match=f"limit is {MAX_VARIABLES}"):
        truth_table("&".join(f"x{i}" for i in range(MAX_VARIABLES + 1)))
    with pytest.raises(InputError, match=f"at most {MAX_DEPTH} deep"):
        truth_table("(" * (MAX_DEPTH + 1) + "a" + ")" * (MAX_DEPTH + 1))


def test_long_flat_formulas_need_no_deep_stack():
    assert truth_table("~" * 10_001 + "a" + " & true" * 10_000).values.tolist() == [True, False]
