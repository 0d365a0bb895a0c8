"""The results of `compare.py` as Markdown and as a bar chart."""

from dataclasses import dataclass
from math import ceil
from statistics import geometric_mean, median

from cases import CASES

MODES = ("fastmath", "exact")
NAMES = {
    "fastmath": "Tilery, `fastmath`",
    "exact": "Tilery, exact",
    "c": "C",
    "devito": "Devito",
    "halide": "Halide",
    "pystencils": "pystencils",
    "numba": "Numba",
    "jax": "JAX",
    "numpy": "NumPy",
    "pluto": "Pluto",
}


@dataclass(frozen=True)
class Result:
    case: str
    seconds: dict[str, list[float]]  # of a call, for each entrant in each round
    first: dict[str, float]  # seconds to the first result

    def rate(self, entrant: str) -> float:
        case = CASES[self.case]
        return case.points * case.steps / median(self.seconds[entrant]) / 1e9

    def lead(self, mode: str, peer: str) -> float:
        """Each ratio is taken within a round, so that the machine's drift cancels."""
        pairs = zip(self.seconds[peer], self.seconds[mode], strict=True)
        return median(theirs / ours for theirs, ours in pairs)

    def lead_on_fastest(self, mode: str) -> float:
        """Pluto runs only some cases, so it has a table of its own."""
        return min(self.lead(mode, it) for it in self.seconds if it not in (*MODES, "pluto"))


def table(title: str, columns: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in (columns, *rows)]
    return "\n".join([title, "", lines[0], "|---" * len(columns) + "|", *lines[1:]])


def mean_lead(results: list[Result], mode: str) -> float:
    return geometric_mean(it.lead_on_fastest(mode) for it in results)


def lead_table(results: list[Result]) -> str:
    rows = []
    for it in results:
        case = CASES[it.case]
        grid = f"{'x'.join(map(str, case.shape))} {case.dtype.__name__}, {case.steps}"
        rows.append([it.case, grid, *(f"{it.lead_on_fastest(mode):.2f}" for mode in MODES)])
    rows.append(["Geometric mean", "", *(f"{mean_lead(results, mode):.2f}" for mode in MODES)])
    columns = ["Case", "Grid and steps", *(NAMES[mode] for mode in MODES)]
    return table("Times the fastest peer, Pluto apart:", columns, rows)


def rate_table(results: list[Result]) -> str:
    entrants = [name for name in NAMES if any(name in it.seconds for it in results)]
    rows = [
        [it.case, *(f"{it.rate(name):#.3g}" if name in it.seconds else "" for name in entrants)]
        for it in results
    ]
    columns = ["Case", *(NAMES[name] for name in entrants)]
    return table("Billions of point updates a second:", columns, rows)


def pluto_table(results: list[Result]) -> str:
    rows = [[it.case, *(f"{it.lead(mode, 'pluto'):.2f}" for mode in MODES)] for it in results]
    return table("Times tuned Pluto:", ["Case", *(NAMES[mode] for mode in MODES)], rows)


def first_table(results: list[Result]) -> str:
    rows = [[it.case, *(f"{seconds:.2f}" for seconds in it.first.values())] for it in results]
    columns = ["Case", *(NAMES[name] for name in results[0].first)]
    return table("Seconds to the first result, from an empty cache:", columns, rows)


def call_table(result: Result) -> str:
    cells = [f"{median(rounds) * 1e6:.2f}" for rounds in result.seconds.values()]
    columns = [NAMES[name] for name in result.seconds]
    return table("Microseconds for one step on a 16x16 grid:", columns, [cells])


def stencils(results: list[Result]) -> list[Result]:
    return [it for it in results if it.case != "overhead"]


def markdown(results: list[Result]) -> str:
    timed = stencils(results)
    tables = [lead_table(timed), rate_table(timed)] if timed else []
    if with_pluto := [it for it in timed if "pluto" in it.seconds]:
        tables.append(pluto_table(with_pluto))
    tables += [first_table(timed)] if timed else []
    return "\n\n".join(tables + [call_table(it) for it in results if it not in timed])


# Mid-tones on no background, which read on both light and dark pages.
INK, COLOURS = "#79818b", {"fastmath": "#2f81f7", "exact": "#d98a1f"}
WIDTH, LEFT, SPAN, TOP, ROW, BAR = 640, 130, 460, 56, 34, 13


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{words}</text>'


def bar(x: float, y: float, width: float, mode: str, label: str, clear: float = 0) -> str:
    """The label follows the bar, but starts no sooner than `clear`."""
    size = f'width="{width:.1f}" height="{BAR - 1}"'
    shape = f'<rect x="{x}" y="{y}" {size} fill="{COLOURS[mode]}"/>'
    return shape + text(max(x + width, clear) + 5, y + BAR - 3, label, 'font-size="12"')


def chart(results: list[Result], threads: int) -> str:
    """A pair of bars for each case, against a line for the fastest peer."""
    leads = {it.case: [it.lead_on_fastest(mode) for mode in MODES] for it in results}
    leads["geometric mean"] = [mean_lead(results, mode) for mode in MODES]
    unit = SPAN / ceil(max(map(max, leads.values())))
    bottom, par = TOP + ROW * len(leads), LEFT + unit
    title = f"Tilery's speed, as times the fastest peer ({threads} threads)"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 20}"'
        f' viewBox="0 0 {WIDTH} {bottom + 20}" font-family="sans-serif" font-size="13"'
        f' fill="{INK}" role="img"><title>{title}</title>',
        text(LEFT, 16, title, 'font-size="14" font-weight="bold"'),
        bar(LEFT, 28, BAR - 1, "fastmath", "fastmath"),
        bar(LEFT + 100, 28, BAR - 1, "exact", "exact, the default"),
    ]
    for row, (case, pair) in enumerate(leads.items()):
        y = TOP + ROW * row
        parts.append(text(LEFT - 8, y + BAR + 4, case, 'text-anchor="end"'))
        for slot, (mode, lead) in enumerate(zip(MODES, pair, strict=True)):
            parts.append(bar(LEFT, y + BAR * slot, unit * lead, mode, f"{lead:.1f}", par))
    parts += [
        f'<path d="M{par:.1f} {TOP - 6}V{bottom}" stroke="{INK}" stroke-dasharray="3 3"/>',
        text(par, bottom + 14, "fastest peer", 'text-anchor="middle" font-size="12"'),
    ]
    return "\n".join([*parts, "</svg>\n"])
