"""The figures on the pages."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from upslope.core.lesson import Array
from upslope.outbreak.region import Sites
from upslope.outbreak.schedule import Schedule
from upslope.report import figures
from upslope.report.figures import BLUE, COLOURS, GREY, INK
from upslope.report.page import Panel

MOST_TOURS, NAME_LENGTH = 1500, 20


def over_time(
    title: str, caption: str, label: str, days: range, names: Sequence[str], series: Array
) -> Panel:
    """A line for each name, as far as there are colours, the highest first."""
    shown = _highest(series.max(axis=1, initial=0))

    def draw(axes: Axes) -> None:
        edges = np.arange(days.start, days.stop + 1) - 0.5
        lines = [
            (
                figures.shortened(names[row], NAME_LENGTH),
                axes.step(edges, [*series[row], series[row, -1]], where="post", color=colour)[0],
            )
            for row, colour in zip(shown, COLOURS, strict=False)
        ]
        _label(axes, "day", label)
        figures.legend(axes, lines, 3)

    more = f" The highest {len(shown)} of {len(names):,} are shown." if len(shown) < len(names) else ""
    return Panel(title, caption + more, figures.svg(draw, headroom=0.18 * ((len(shown) - 1) // 3)))


def routes(schedule: Schedule, needed: Array) -> Panel:
    """Of the busiest day. Offices have the colours that they have in `over_time`."""
    region, tours = schedule.region, schedule.tours
    day, count = Counter(day for day, _, _ in tours).most_common(1)[0]
    colours = dict(zip(_highest(needed), COLOURS, strict=False))
    farms, offices, labs = (
        _flat(sites, region.farms) for sites in (region.farms, region.offices, region.labs)
    )
    drawn = [stops for key, stops in tours.items() if key[0] == day][:MOST_TOURS]
    called = [farms[[schedule.visits[stop.visit].farm for stop in stops]] for stops in drawn]
    outward = [np.vstack([offices[stops[0].office], way]) for stops, way in zip(drawn, called, strict=True)]
    onward = [np.vstack([way[-1], labs[stops[0].lab]]) for stops, way in zip(drawn, called, strict=True)]
    shades = [colours.get(stops[0].office, GREY) for stops in drawn]

    def draw(axes: Axes) -> None:
        # Added as an artist, the other farms do not widen the view.
        others = Line2D(*farms.T, ls="", marker=".", color="#c4c8d0", markersize=3, rasterized=True, zorder=0)
        axes.add_artist(others)
        axes.add_collection(LineCollection(onward, colors=shades, linewidths=0.4, linestyles=":", alpha=0.6))
        axes.add_collection(LineCollection(outward, colors=shades, linewidths=0.7))
        (visited,) = axes.plot(*np.vstack(called).T, ".", color=INK, markersize=3)
        fills = [colours.get(number, GREY) for number in range(len(offices))]
        axes.scatter(offices[:, 0], offices[:, 1], c=fills, marker="s", edgecolors=INK, zorder=3)
        (lab,) = axes.plot(*labs.T, "^", color="white", markeredgecolor=INK, markersize=9, zorder=4)
        office = Line2D([], [], marker="s", linestyle="", color="white", markeredgecolor=INK)
        axes.set(xlabel="km east", ylabel="km north")
        axes.set_aspect("equal", "datalim")
        figures.legend(axes, [("office", office), ("farm visited", visited), ("laboratory", lab)])

    some = f", of which {MOST_TOURS:,} are shown" if count > MOST_TOURS else ""
    caption = (
        f"Tours: {count:,}{some}. Each has its office's colour, and is dotted on its way to the laboratory."
    )
    return Panel(f"Routes on day {day}, the busiest", caption, figures.svg(draw, 5))


def histogram(values: Array) -> Panel:
    def draw(axes: Axes) -> None:
        width = int(values.max()) // 20 + 1
        axes.hist(values, range(0, values.max() + width + 1, width), color=BLUE, edgecolor="white")
        _label(axes, "samplers", "epidemics")

    return Panel("Samplers needed", "Over all offices, by the end of each epidemic.", figures.svg(draw))


def band(title: str, label: str, series: Array) -> Panel:
    """`series` has a row for each epidemic and a column for each day."""

    def draw(axes: Axes) -> None:
        days, (low, middle, high) = 1 + np.arange(series.shape[1]), percentiles(series, [5, 50, 95])
        spread = axes.fill_between(days, low, high, color=BLUE, alpha=0.2, linewidth=0)
        figures.legend(
            axes, [("median", axes.plot(days, middle, color=BLUE)[0]), ("90% of epidemics", spread)]
        )
        _label(axes, "day", label)

    return Panel(title, "", figures.svg(draw))


def percentiles(values: Array, ranks: list[int]) -> Array:
    """Each is a value that occurred, so that samplers stay whole."""
    return np.asarray(np.percentile(values, ranks, axis=0, method="inverted_cdf"))


def _label(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, ylim=(0, max(axes.get_ylim()[1], 1)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))


def _highest(values: Array) -> list[int]:
    return list(np.argsort(-values, stable=True)[: len(COLOURS)].tolist())


def _flat(sites: Sites, farms: Sites) -> Array:
    """Kilometres east and north of the farms' middle."""
    latitude, longitude = np.median(farms.latitude), np.median(farms.longitude)
    east = ((sites.longitude - longitude + 180) % 360 - 180) * np.cos(np.radians(latitude))
    return np.asarray(111.2 * np.column_stack([east, sites.latitude - latitude]))
