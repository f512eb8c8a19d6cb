"""A lesson as a printable PDF: each page's text and figure, with room to predict or the answers."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from PySide6.QtCore import QSize
from PySide6.QtGui import QImage

from gdexplorer.gui.features.lessons.page_views import get_history_quantity, get_visible_areas
from gdexplorer.gui.plots.history_chart import HistoryOptions
from gdexplorer.gui.rendering.figure import Figure
from gdexplorer.gui.rendering.offscreen import ensure_application
from gdexplorer.gui.rendering.pdf_document import (
    AnswerLines,
    Block,
    Heading,
    Picture,
    Section,
    Text,
    render_pdf,
)
from gdexplorer.gui.rendering.replay import Snapshot, select_views
from gdexplorer.gui.rendering.steps import Steps, run_to_completion
from gdexplorer.gui.services import ViewSpec
from gdexplorer.gui.services.views import ViewRegistryLoader
from gdexplorer.lessons.challenge import describe_editable_settings, describe_solution
from gdexplorer.lessons.file import parse_lesson
from gdexplorer.lessons.lesson import Lesson, Page

# A figure is about 490 points wide on paper, so its 12-pixel labels print at 7.5 points.
_FIGURE_SIZE = QSize(780, 600)
_FIGURE_ZOOM = 2  # about 230 dots per inch
_PREDICTION_LINE_COUNT = 5


def render_handout(lesson: Lesson, views: Mapping[str, ViewSpec], with_answers: bool) -> bytes:
    """Return the PDF of `lesson`. This blocks, and sets the light theme, so it needs no window.

    Without answers, a page that asks something shows its figure before the run.
    """
    ensure_application()
    title = lesson.title + ": answers" * with_answers
    blocks: list[Block] = [Heading(title, level=1), Text(lesson.summary, "muted", is_markup=False)]
    for number, page in enumerate(lesson.pages, start=1):
        image = run_to_completion(_render_page_figure(page, views, with_answers))
        picture = Picture(image, image.width() / image.height())
        heading = Heading(f"{number}. {page.title}")
        blocks.append(Section([heading, *_build_introduction(page), picture]))
        blocks.append(Section(list(_build_response(page, with_answers))))
    return render_pdf(title, blocks)


def render_handout_from_source(
    source: str, load_views: ViewRegistryLoader, with_answers: bool
) -> bytes:
    """Call `render_handout` with arguments that can be sent to a helper process."""
    return render_handout(parse_lesson(source, "lesson"), load_views(), with_answers)


def _build_introduction(page: Page) -> Iterator[Block]:
    challenge = page.challenge
    yield Text(page.introduction)
    if challenge:
        yield from (Text(f"- {goal.description}", "accent") for goal in challenge.goals)
        yield Text(f"You may change {describe_editable_settings(challenge)}.")
        for title, options in page.choices.items():
            yield Text(f"{title}: {' / '.join(options)}", is_markup=False)


def _build_response(page: Page, with_answers: bool) -> Iterator[Block]:
    challenge = page.challenge
    if page.question:
        yield Text(f"**Predict.** {page.question}", "accent")
    if not (page.question or challenge):
        yield Text(page.explanation * with_answers)
    elif not with_answers:
        yield AnswerLines(_PREDICTION_LINE_COUNT)
    else:
        if challenge:
            yield Text(f"**Hint.** {challenge.hint}" * bool(challenge.hint))
            yield Text(
                f"One solution: {describe_solution(challenge, page.scene)}.", is_markup=False
            )
        yield Text(page.explanation)


def _render_page_figure(
    page: Page, views: Mapping[str, ViewSpec], with_answers: bool
) -> Steps[QImage]:
    scene = page.scene
    if page.challenge and with_answers:
        scene = replace(page.challenge.solution, view=scene.view)
    is_hidden = bool(page.question) and not with_answers
    is_about_start = page.challenge and all(goal.at_step == 0 for goal in page.challenge.goals)
    specs = select_views(views, scene, get_visible_areas(page))
    snapshot = Snapshot(
        scene,
        specs,
        {"history": HistoryOptions(get_history_quantity(page))},
        index=0 if is_hidden or is_about_start or page.is_about_one_pass else None,
        substep=0 if is_hidden else math.inf,
        shows_gradient=len(scene.runs) == 1,
    )
    with closing(Figure(snapshot, _FIGURE_SIZE)) as figure:
        yield from figure.prepare()
        yield from figure.refine_contours(_FIGURE_ZOOM * _FIGURE_SIZE.width())
        return (yield from figure.render_image(_FIGURE_ZOOM))
