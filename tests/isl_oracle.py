"""Runs C fragments of loops, and compares ours with those of isl."""

import collections
import dataclasses
import itertools
import random
import re

import islpy as isl

# A run stops after this many instances, or ten times as many conditions.
LONGEST_RUN = 150_000
PRECEDENCE = [["||"], ["&&"], ["==", "<=", ">=", "<", ">"], ["+", "-"], ["*", "/", "%"]]


class Expression:
    """Translates a C expression to Python that counts its conditions and divisions."""

    def __init__(self, text):
        self.tokens = collections.deque([*re.findall(r"\w+|[<>=]=|&&|\|\||\S", text), ""])

    def accept(self, *symbols):
        return self.tokens.popleft() if self.tokens[0] in symbols else None

    def whole(self):
        value = self.binary(0)
        if not self.accept("?"):
            return value
        then, _, otherwise = self.whole(), self.accept(":"), self.whole()
        return f"({then} if {value} else {otherwise})"

    def binary(self, level):
        if level == len(PRECEDENCE):
            return self.atom()
        left = self.binary(level + 1)
        while op := self.accept(*PRECEDENCE[level]):
            right = self.binary(level + 1)
            if op in "/%":
                left = f"run.{'div' if op == '/' else 'rem'}({left}, {right})"
            elif level == 2:
                left = f"run.test({left} {op} {right})"
            else:
                left = f"({left} {op.replace('&&', 'and').replace('||', 'or')} {right})"
        return left

    def atom(self):
        token = self.tokens.popleft()
        if token == "-":
            return f"(-{self.atom()})"
        if token == "(":
            return (self.whole(), self.accept(")"))[0]
        if not self.accept("("):
            return token if token.isdigit() else f"v_{token}"
        arguments = ""
        while not self.accept(")"):
            arguments += self.whole() + ", "
            self.accept(",")
        if token in ("min", "max", "floord"):
            return f"run.{token}({arguments})"
        return f"run.call({token!r}, {arguments})"


def translate(fragment):
    """The Python for a C fragment whose indentation shows its structure."""

    def value(text):
        return Expression(text).whole()

    lines = []
    for line in fragment.splitlines():
        indent, text = " " * (len(line) - len(line.lstrip())), line.strip(" {}")
        if loop := re.fullmatch(r"for \(int (\w+) = (.*); (.*); \w+ \+= (\d+)\)", text):
            name, first, condition, step = loop.groups()
            lines.append(f"{indent}for v_{name} in run.count({value(first)}, {step}):")
            lines.append(f"{indent}  if not {value(condition)}: break")
        elif branch := re.fullmatch(r"(else )?if \((.*)\)", text):
            lines.append(f"{indent}{'elif' if branch[1] else 'if'} {value(branch[2])}:")
        elif text == "else" or line.strip() == "{":
            lines.append(f"{indent}{text or 'if True'}:\n{indent}  pass")
        elif binding := re.fullmatch(r"int (\w+) = (.*);", text):
            lines.append(f"{indent}v_{binding[1]} = {value(binding[2])}")
        elif text and not text.startswith("//"):
            lines.append(indent + value(text.removesuffix(";")))
    return compile("\n".join(lines), "<fragment>", "exec")


class Run:
    """The instances that a fragment runs, and the work that it takes."""

    count = itertools.count

    def __init__(self, code, params):
        self.instances, self.conditions, self.divisions, self.is_cut = [], 0, 0, False
        try:
            exec(code, {"run": self} | {f"v_{name}": value for name, value in params.items()})
        except StopIteration:
            self.is_cut = True

    def call(self, *instance):
        self.instances.append(instance)
        if len(self.instances) > LONGEST_RUN:
            raise StopIteration

    def test(self, outcome):
        self.conditions += 1
        if self.conditions > 10 * LONGEST_RUN:
            raise StopIteration
        return outcome

    def min(self, a, b):
        return a if self.test(a < b) else b

    def max(self, a, b):
        return b if self.test(a < b) else a

    def floord(self, a, b):
        self.divisions += 1
        return a // b

    def div(self, a, b):
        return self.floord(a, b) if a >= 0 else -self.floord(-a, b)

    def rem(self, a, b):
        return a - b * self.div(a, b)


class Problem:
    """The text of a `.st` or `.in` file, as isl reads it."""

    def __init__(self, text):
        self.tree, bare = None, re.sub("#.*", "", text)
        if re.match(r"\s*\{?\s*domain:", bare):
            self.tree = isl.Schedule.read_from_str(isl.DEFAULT_CONTEXT, text)
            self.context, self.domain = isl.Set("{ : }"), self.tree.get_domain()
            for known in re.findall(r'context: "([^"]*)"', bare):
                self.context = self.context & isl.Set(known).params()
        else:
            dates, known, options = re.findall(r"[^{}]*\{[^{}]*\}", bare)
            self.map, self.options = isl.UnionMap(dates), isl.UnionMap(options)
            self.context, self.domain = isl.Set(known), self.map.domain()
        lists = re.findall(r'(?:^|["}])\s*\[([^\]]*)\]\s*->', bare)
        self.names = sorted({name for own in lists for name in re.findall(r"[A-Za-z_]\w*", own)})

    def generate(self):
        if self.tree:
            return isl.AstBuild.alloc(isl.DEFAULT_CONTEXT).node_from_schedule(self.tree)
        build = isl.AstBuild.from_context(self.context).set_options(self.options)
        return build.node_from_schedule_map(self.map)

    def fixed(self, values):
        equalities = " and ".join(f"{name} = {value}" for name, value in values.items())
        return isl.Set(f"[{', '.join(values)}] -> {{ : {equalities} }}")

    def nearest(self, allowed, wishes):
        """Values in `allowed` for the parameters, each in turn close to its wish."""
        values = {}
        for name, wish in wishes.items():
            own = isl.Set(f"[{name}] -> {{ [{name}] }}").intersect_params(allowed)
            own = own.project_out_all_params()
            above = own & isl.Set(f"{{ [x] : x >= {wish} }}")
            best = own.dim_max_val(0) if above.is_empty() else above.dim_min_val(0)
            values[name] = best.to_python()
            allowed = allowed & self.fixed({name: values[name]})
        return values

    def parameter_values(self):
        """Several choices in the context, mostly among those that leave some instance."""
        rng, busy, choices = random.Random(0), self.context & self.domain.params(), []
        for allowed, low, high in [
            (self.context, -3, 3),
            (busy, 0, 4),
            (busy, 3, 9),
            (busy, 7, 15),
        ]:
            if not allowed.is_empty():
                values = self.nearest(
                    allowed, {name: rng.randint(low, high) for name in self.names}
                )
                choices += [values] if values not in choices else []
        return choices

    def check_order(self, instances, params):
        dates = self.tree.get_map() if self.tree else self.map
        dates = dates.intersect_params(self.fixed(params)).project_out_all_params()

        def date(name, *point):
            image = isl.UnionSet(f"{{ {name}{list(point)} }}").apply(dates).sample_point()
            return [int(x) for x in re.findall(r"-?\d+", str(image).rpartition("[")[2])]

        for before, after in itertools.pairwise(date(*instance) for instance in instances):
            assert before <= after, f"date {before} runs before {after} for {params}"


@dataclasses.dataclass
class Cost:
    lines: int = 0
    conditions: int = 0
    divisions: int = 0


def compare(text, fragment):
    """Checks our fragment for a schedule against isl's, and gives the cost of ours and of isl's."""
    problem = Problem(text)
    fragments = [fragment, problem.generate().to_C_str()]
    codes, costs = (
        [translate(own) for own in fragments],
        [Cost(own.count("\n")) for own in fragments],
    )
    for params in problem.parameter_values():
        ours, theirs = runs = [Run(code, params) for code in codes]
        if theirs.is_cut or ours.is_cut:
            for first, second in itertools.permutations(run.instances for run in runs):
                early = first[: min(len(first), len(second)) // 2]
                assert set(early) <= set(second), f"other instances run for {params}"
            assert theirs.is_cut, f"the loops run far longer than isl's for {params}"
            continue
        assert sorted(ours.instances) == sorted(theirs.instances), f"other instances for {params}"
        # isl's order is right, so only the stretches that differ from it need their dates.
        pairs = list(zip(ours.instances, theirs.instances, strict=True))
        moved = [at for at, (own, other) in enumerate(pairs) if own != other]
        if moved:
            problem.check_order(ours.instances[moved[0] : moved[-1] + 1], params)
        for cost, run in zip(costs, runs, strict=True):
            cost.conditions += run.conditions
            cost.divisions += run.divisions
    return costs
