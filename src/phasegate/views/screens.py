"""Where a followed run is shown: plain lines for CI, and on a terminal the same lines above a live list of phases."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from phasegate.views.narration import Remark
from phasegate.views.printer import Part, Printer, aligned, compose, marked, style_of
from phasegate.views.story import Story
from phasegate.views.text import duration, utc, words

MOST_ROWS = 12


class Screen:
    def __init__(self, printer: Printer) -> None:
        self.printer = printer

    def remark(self, remark: Remark, at: float | None = None) -> None:
        stamp = utc(at or time.time(), "%H:%M:%S")
        self.printer.say((f"{stamp} ", "dim"), (f"{words(remark.label):9} ", style_of(remark.label)), remark.text)

    def output(self, name: str, lines: list[str]) -> None:
        """The prefix keeps a phase's output from passing for a line of ours, or for a command to the CI system."""
        if lines:
            self.printer.file.write("".join(f"  {name} | {line}".rstrip() + "\n" for line in lines))
            self.printer.file.flush()

    def update(self, story: Story) -> None:
        """Plain lines have told it all."""


class LiveScreen(Screen):
    def __init__(self, printer: Printer) -> None:
        super().__init__(printer)
        self._rows: list[tuple[str, str, float | None, float | None, str]] = []
        self._current = 0

    def output(self, name: str, lines: list[str]) -> None:
        if lines:
            self.printer.print(Text("\n").join(Text.assemble((f"  {name} | ", "dim"), line) for line in lines))

    def update(self, story: Story) -> None:
        """Copies what it needs, as the display is drawn by another thread."""
        rows = []
        for name in story.run.order:
            status, attempts = story.phase_status(name), story.attempts_at(name)
            start, end = attempts[-1].span if attempts and attempts[-1].status == status else (None, None)
            rows.append((name, status, start, end, (story.waiting_for(name) or "").removeprefix("waiting ")))
        self._rows = rows
        upcoming = next((name for name, status, *_ in rows if status == "running"), story.run.next_phase())
        self._current = story.run.order.index(upcoming) if upcoming else len(rows)

    def render(self) -> RenderableType:
        rows, room = self._rows, max(1, min(MOST_ROWS, self.printer.height // 2 - 3))
        first = max(0, min(self._current - room // 2, len(rows) - room))
        cells: list[list[Part]] = []
        for name, status, start, end, waiting in rows[first : first + room]:
            took = duration((end or time.time()) - start) if start and (end or status == "running") else ""
            cells.append([name, marked(status), waiting or took])
        progress = f"Phase {min(self._current + 1, len(rows))} of {len(rows)}. " if rows else ""
        lines = [Text(), *aligned(cells, "  "), compose((f"{progress}Ctrl-C detaches, and the run goes on.", "dim"))]
        for line in lines:
            line.truncate(self.printer.width, overflow="ellipsis")
        return Group(*lines)


@contextmanager
def open_screen(printer: Printer) -> Iterator[Screen]:
    if not (printer.is_interactive and printer.file.isatty()):
        yield Screen(printer)
        return
    screen = LiveScreen(printer)
    with Live(
        console=printer, get_renderable=screen.render, transient=True, redirect_stdout=False, redirect_stderr=False
    ):
        yield screen
