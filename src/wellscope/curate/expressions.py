"""The parser of gates, such as `A / B > 1.5 and (C < p5 or "a name with spaces" >= 3)`. It executes nothing."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from wellscope.core.arrays import Array
from wellscope.errors import SettingsError

type ComparisonOperator = Callable[[Array, Array], Array]

_OPERATORS: dict[type[ast.cmpop], ComparisonOperator] = {
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
}
_MAX_EXPRESSION_LENGTH = 2000
"""In characters."""
_MAX_QUOTED_LENGTH = 200
"""The number of characters of an invalid expression that its error message quotes."""
_PERCENTILE_PATTERN = re.compile(r"(?<=[<>=])\s*[pP](\d+(?:\.\d+)?)\b")


@dataclass(frozen=True)
class Comparison:
    """The comparison of a feature, or of a ratio of two, with a threshold."""

    features: tuple[str, ...]
    """The user's name of one feature, or of a numerator and a denominator."""
    compare: ComparisonOperator
    threshold: float
    is_percentile: bool
    """Whether `threshold` is a percentile (0 to 100) of the negative controls, rather than a value."""


@dataclass(frozen=True)
class BooleanExpression:
    """The `and` of `operands` if `is_conjunction` is true, else their `or`."""

    is_conjunction: bool
    operands: tuple[BooleanExpression | Comparison, ...]


Gate = BooleanExpression | Comparison


def parse_gate(name: str, text: str) -> Gate:
    """Return the syntax tree of `text`, the value of the setting `gates.{name}`. Raises `SettingsError` if invalid.

    >>> gate = parse_gate("bright", "GFP / DNA > p99")
    >>> gate.features, gate.threshold, gate.is_percentile
    (('GFP', 'DNA'), 99.0, True)
    """
    try:
        if len(text) > _MAX_EXPRESSION_LENGTH:
            raise ValueError
        # A percentile is rewritten as an imaginary literal (p5 as 5j), which Python's parser accepts.
        python_source = _PERCENTILE_PATTERN.sub(r"\1j", text.strip())
        return _convert_node(ast.parse(python_source, mode="eval").body)
    except SyntaxError, ValueError, KeyError, RecursionError:
        raise SettingsError(
            f"gates.{name} cannot be '{text[:_MAX_QUOTED_LENGTH]}'. Compare a feature, or a ratio of two, with a number"
            " or a percentile of the negative controls, as in: Nuclei_AreaShape_Area > 200 and A / B < p5"
        ) from None


def _convert_node(node: ast.expr) -> Gate:
    if isinstance(node, ast.BoolOp):
        return BooleanExpression(isinstance(node.op, ast.And), tuple(map(_convert_node, node.values)))
    if not isinstance(node, ast.Compare) or len(node.ops) != 1:
        raise ValueError
    literal = ast.literal_eval(node.comparators[0])
    if not isinstance(literal, int | float | complex) or not 0 <= literal.imag <= 100:
        raise ValueError
    if isinstance(node.left, ast.BinOp) and isinstance(node.left.op, ast.Div):
        feature_nodes = [node.left.left, node.left.right]
    else:
        feature_nodes = [node.left]
    return Comparison(
        features=tuple(map(_get_feature_name, feature_nodes)),
        compare=_OPERATORS[type(node.ops[0])],
        threshold=float(literal.imag or literal.real),
        is_percentile=isinstance(literal, complex),
    )


def _get_feature_name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else str(ast.literal_eval(node))


def list_comparisons(gate: Gate) -> list[Comparison]:
    """Return the comparisons in `gate`, from left to right.

    >>> [comparison.features for comparison in list_comparisons(parse_gate("g", "A > 1 and (B < 2 or C < 3)"))]
    [('A',), ('B',), ('C',)]
    """
    if isinstance(gate, Comparison):
        return [gate]
    return [comparison for operand in gate.operands for comparison in list_comparisons(operand)]
