"""From the text of a formula to its variables and terms. Nothing in it is run as code."""

import re
from collections.abc import Sequence
from dataclasses import replace

from survnets.data.splines import DEFAULT_KNOTS, FEWEST_KNOTS, MOST_KNOTS
from survnets.data.variable import CATEGORIES, FUNCTIONS, OPERATORS, Variable
from survnets.errors import SurvnetsError, unknown

_NUMBER = r"-?\d*\.?\d+(?:e-?\d+)?"
_ARITHMETIC = rf"({'|'.join(map(re.escape, OPERATORS))})\s*({_NUMBER})"
_KNOTS = rf",\s*(?:(\d+)|c\(\s*({_NUMBER}(?:\s*,\s*{_NUMBER})*)\s*\))"
_EXAMPLE = "age * sex + log(`white cells`) + I(age^2) + C(grade, ref=2) + rcs(size, 4)"


def parse_formula(
    formula: str | None, columns: Sequence[str]
) -> tuple[list[Variable], list[list[int]]]:
    """The variables that a formula uses, and each term's variables by position.

    Main effects come first, then pairs, and so on. None stands for all ``columns``.
    """
    parser = _Parser(columns)
    terms = parser.terms(formula)
    used = sorted({position for term in terms for position in term})
    renumbered = {position: index for index, position in enumerate(used)}
    variables = [parser.variables[position] for position in used]
    return variables, [[renumbered[position] for position in term] for term in terms]


def named_columns(formula: str | None, columns: Sequence[str]) -> list[str] | None:
    """The columns that a formula names; None if it stands for all, as ``.`` does."""
    parser = _Parser(columns)
    parser.terms(formula)
    if parser.takes_all:
        return None
    return list(dict.fromkeys(variable.column for variable in parser.variables))


def mentioned_columns(formula: str | None, columns: Sequence[str]) -> list[str]:
    """The columns that a formula needs in order to be read: those that it subtracts too."""
    named = named_columns(formula, columns)
    return [column for column in columns if named is None or column in named]


class _Parser:
    """Swaps each variable for a plain token, so that formulaic sees operators and nothing else."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self.variables: list[Variable] = []
        self.takes_all = False
        self._positions: dict[str, int] = {}

    def terms(self, formula: str | None) -> list[list[int]]:
        """Each term's positions among the ``variables``, which this call collects."""
        if formula is None or (formula == "." and "." not in self.columns):
            self.takes_all = True
            self.variables = [Variable(name) for name in self.columns]
            return [[position] for position in range(len(self.columns))]

        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        longest_first = sorted(filter(None, self.columns), key=len, reverse=True)
        known = [re.escape(name) for name in longest_first]
        self._name = rf"`[^`]+`|(?:{'|'.join(known) or '(?!)'})(?![\w.(])|[\w.]+"
        flat = rf"{self._name}|'[^']*'|\"[^\"]*\"|[^()]"
        arguments = rf"(?:{flat}|\((?:{flat})*+\))*+"
        piece = rf"((?:\^|\*\*)\s*\d+)|(\w+)\(({arguments})\)|({self._name})"
        text = formula.strip().removeprefix("~")
        unreadable = SurvnetsError(
            f"Cannot read the formula '{formula}'. Give the predictors only, as in: {_EXAMPLE}"
        )
        if re.match(r"Surv\s*\(", text):
            raise unreadable
        plain = re.sub(piece, self._token, text)
        if re.search(r"[^\w\s+*:/^()-]|-\s*1", plain):
            raise unreadable
        try:
            parsed = DefaultFormulaParser(include_intercept=False).get_terms(plain).root
            terms = [
                sorted(int(factor.expr.removeprefix("v")) for factor in term.factors)
                for term in parsed
                if term != "1"
            ]
        except (FormulaicError, ValueError):
            raise unreadable from None
        return sorted(self._without_straight_lines(terms), key=len)

    def _without_straight_lines(self, terms: list[list[int]]) -> list[list[int]]:
        """A spline holds the straight line, so ``. + rcs(age, 4)`` has no other term of age."""
        splines: dict[str, int] = {}
        for position in sorted({position for term in terms for position in term}):
            label = self.variables[position].inner_label
            if self.variables[position].n_knots and splines.setdefault(label, position) != position:
                raise SurvnetsError(f"The formula has two splines of {label}. Write both alike.")

        def is_within_another(term: list[int]) -> bool:
            curved = sorted(splines.get(self.variables[at].label, at) for at in term)
            return curved != term and curved in terms

        return [term for term in terms if not is_within_another(term)]

    def _token(self, match: re.Match[str]) -> str:
        power, function, arguments, name = match.groups()
        if match[0] in self.columns:
            return self._add(Variable(match[0]))
        if power or name == "1":
            return match[0]
        if name == ".":
            self.takes_all = True
            return f"({' + '.join(self._add(Variable(column)) for column in self.columns)})"
        if name:
            return self._add(Variable(self._column(name)))
        if function == "strata":
            names = re.findall(self._name, arguments)
            tokens = [self._add(Variable(self._column(name), function)) for name in names]
            return f"({' + '.join(tokens)})"
        if function == "rcs":
            return self._add(self._spline(arguments.strip()))
        return self._add(self._call(function, arguments.strip()))

    def _call(self, function: str, arguments: str) -> Variable:
        if function not in (*FUNCTIONS, *CATEGORIES):
            raise unknown("transform", function, [*FUNCTIONS, *CATEGORIES, "rcs"])
        extra = r",\s*ref\s*=\s*(.+)" if function in CATEGORIES else _ARITHMETIC
        if not (match := re.fullmatch(rf"({self._name})\s*(?:{extra})?", arguments)):
            raise SurvnetsError(
                f"Cannot read {function}({arguments}). A transform takes one column, as in: "
                f"{_EXAMPLE}"
            )
        column = self._column(match[1])
        if not match[2]:
            return Variable(column, function)
        if function in CATEGORIES:
            return Variable(column, function, levels=[match[2].strip("'\"`")])
        return Variable(column, function, match[2], float(match[3]))

    def _spline(self, arguments: str) -> Variable:
        number = rf"({'|'.join(FUNCTIONS)})\((.*?)\)|({self._name})"
        if not (match := re.fullmatch(rf"(?:{number})\s*(?:{_KNOTS})?", arguments)):
            raise SurvnetsError(
                f"Cannot read rcs({arguments}). Write it as in rcs(age, 4), rcs(log(size), 3) or "
                "rcs(age, c(40, 55, 70))."
            )
        function, inner, name, count, places = match.groups()
        knots = sorted({float(place) for place in places.split(",")}) if places else None
        n_knots = len(knots) if knots else int(count or DEFAULT_KNOTS)
        if not FEWEST_KNOTS <= n_knots <= MOST_KNOTS:
            raise SurvnetsError(
                f"rcs({arguments}) has {n_knots} knots. Give it {FEWEST_KNOTS} to {MOST_KNOTS}."
            )
        variable = Variable(self._column(name)) if name else self._call(function, inner.strip())
        return replace(variable, n_knots=n_knots, knots=knots)

    def _column(self, name: str) -> str:
        if name not in self.columns:
            name = name.strip("`")
        if name not in self.columns:
            raise unknown("column", name, self.columns)
        return name

    def _add(self, variable: Variable) -> str:
        key = f"{variable.function} {variable.label} {variable.knots}"
        if key not in self._positions:
            self._positions[key] = len(self.variables)
            self.variables.append(variable)
        return f" v{self._positions[key]} "
