"""The state machine of an open lesson: predict, run, explain, then the next page."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from gdexplorer.gui.model.documents import Document, DocumentTracker
from gdexplorer.gui.model.session import Session
from gdexplorer.scene.scene import Scene, View

if TYPE_CHECKING:
    from gdexplorer.lessons.challenge import ChallengeResult
    from gdexplorer.lessons.lesson import Lesson, Page

_MAX_SINGLE_STEPS = 30  # An arrow key plays a longer run instead of stepping through it.


class PageDocument(Document):
    """The document of a lesson page, including the student's edits to it."""


class LessonController(QObject):
    """Loads a lesson's pages into the session, and tracks the student's progress on them.

    Attributes
    ----------
    is_explained : bool
        Whether the page's own run has been played to its end.
    is_modified : bool
        Whether the scene differs from the page's.
    evaluation : ChallengeResult or None
        The result of the current run against the page's challenge.
    page_loaded : Signal
        A page has been loaded or reset.
    changed : Signal
        `is_explained`, `is_modified` or `evaluation` has changed.
    finished : Signal
        The student went forward from the last page.
    """

    page_loaded = Signal()
    changed = Signal()
    finished = Signal()

    def __init__(self, session: Session, documents: DocumentTracker, lesson: Lesson) -> None:
        super().__init__(session)
        self.session, self._documents, self.lesson = session, documents, lesson
        self.page_index = 0
        self.is_explained = self.is_modified = self.showed_solution = False
        self.evaluation: ChallengeResult | None = None
        self._is_loading = self._should_seek_to_end = False
        self._evaluated_run_id: object = None
        session.loaded.connect(self._finish_loading)
        session.validation_failed.connect(self._cancel_loading)
        for signal in (session.scene_changed, session.progressed, session.playhead_moved):
            signal.connect(self._update_state)

    @property
    def page(self) -> Page:
        """The current page."""
        return self.lesson.pages[self.page_index]

    @property
    def is_awaiting_run(self) -> bool:
        """Whether `go_forward` would run this page instead of leaving it."""
        return bool(self.page.explanation) and not (self.is_explained or self.page.challenge)

    @property
    def is_passed(self) -> bool:
        """Whether the current run meets the goals of the page's challenge."""
        return self.evaluation is not None and self.evaluation.is_passed

    def go_to_page(self, page_index: int, at_end: bool = False) -> None:
        """Load a page, at the end of its run if `at_end`."""
        self.page_index, self.evaluation, self._evaluated_run_id = page_index, None, None
        self.is_explained = at_end and self.page.challenge is None
        self._load_page(
            play=not (at_end or self.page.question or self.page.challenge), at_end=at_end
        )

    def reset_page(self) -> None:
        """Discard the student's edits to the current page."""
        self.go_to_page(self.page_index, at_end=self.is_explained)

    def go_forward(self) -> None:
        """Play the page's run, skip to its end, or go to the next page, whichever is due."""
        playhead = self.session.playhead
        if not self.is_awaiting_run:
            if self.page_index + 1 < len(self.lesson.pages):
                self.go_to_page(self.page_index + 1)
            else:
                self.finished.emit()
        elif self.is_modified or self._is_loading:
            self._load_page(play=True, at_end=False)
        elif playhead.is_playing:
            self._seek_to_end()
        else:
            playhead.play()

    def go_back(self) -> None:
        """Return to the page's question, or else to the end of the previous page."""
        has_started = self.is_explained or (self.session.is_revealed and not self._is_loading)
        if self.page.question and has_started:
            self.go_to_page(self.page_index)
        elif self.page_index:
            self.go_to_page(self.page_index - 1, at_end=True)

    def step_forward(self) -> None:
        """Take one step of a short run or of a graph's first pass, or else `go_forward`."""
        playhead = self.session.playhead
        if self.page.is_about_one_pass:  # the last step is the first update
            can_step = playhead.index == 0 and (playhead.last_index or self.is_awaiting_run)
        else:
            can_step = playhead.index < playhead.last_index <= _MAX_SINGLE_STEPS
        if not self._is_loading and can_step:
            playhead.step_forward()
        else:
            self.go_forward()

    def step_back(self) -> None:
        """Undo one step of a short run, or else `go_back`."""
        playhead = self.session.playhead
        is_stepwise = self.page.is_about_one_pass or playhead.last_index <= _MAX_SINGLE_STEPS
        if not self._is_loading and is_stepwise and (playhead.index or playhead.substep):
            playhead.step_back()
        else:
            self.go_back()

    def show_solution(self) -> None:
        """Play the solution of the page's challenge."""
        if self.page.challenge:
            self.showed_solution = True
            self._load_scene(
                replace(self.page.challenge.solution, view=self.page.scene.view), play=True
            )

    def _seek_to_end(self) -> None:
        if self.page.is_about_one_pass:
            self.session.playhead.seek(0)
        else:
            self.session.playhead.seek_to_end()

    def _load_page(self, play: bool, at_end: bool) -> None:
        self._is_loading, self.is_modified = True, False
        goals = self.page.challenge.goals if self.page.challenge else ()
        self._should_seek_to_end = at_end or any(goal.at_step != 0 for goal in goals)
        self._load_scene(self.page.scene, play)
        self.page_loaded.emit()

    def _load_scene(self, scene: Scene, play: bool) -> None:
        """Load `scene` as a new document, so that Save cannot overwrite the open file with it."""
        self._documents.pause()
        self.session.load(scene, play)
        self._documents.resume(PageDocument(scene))

    def _finish_loading(self) -> None:
        if self._is_loading and self._should_seek_to_end:
            self._seek_to_end()
        self._cancel_loading()

    def _cancel_loading(self) -> None:
        self._is_loading = False

    def _update_state(self) -> None:
        if self._is_loading:
            return
        session, playhead = self.session, self.session.playhead
        previous_state = self.is_explained, self.is_modified
        self.is_modified = _strip_display_settings(session.scene) != _strip_display_settings(
            self.page.scene
        )
        if self.page.challenge:
            self._evaluate_challenge()
        elif session.is_current and not self.is_modified:
            if not self.page.is_about_one_pass:
                self.is_explained |= playhead.is_final and playhead.index == playhead.last_index
            elif not self.is_explained and (playhead.index or playhead.is_at_last_substep):
                self.is_explained = True
                self._seek_to_end()  # the explanation quotes the first pass, so a skip stops there
        if previous_state != (self.is_explained, self.is_modified):
            self.changed.emit()

    def _evaluate_challenge(self) -> None:
        # Imported here because it loads the engine, which start-up must not wait for.
        from gdexplorer.lessons.challenge import ChallengeResult, evaluate_challenge

        session, progress, page = self.session, self.session.progress, self.page
        if not (progress and progress.is_finished and session.is_current and page.challenge):
            return
        challenge, trajectory = page.challenge, session.run
        if trajectory.run_id is self._evaluated_run_id:
            return
        self._evaluated_run_id, submitted_scene = trajectory.run_id, session.scene

        def set_evaluation(evaluation: ChallengeResult) -> None:
            if trajectory.run_id is self._evaluated_run_id:
                self.evaluation = evaluation
                self.changed.emit()

        session.tasks.submit(
            "evaluate challenge",
            lambda _: evaluate_challenge(challenge, page.scene, submitted_scene, trajectory),
            set_evaluation,
            lambda error: set_evaluation(
                ChallengeResult(violation=f"This run cannot be evaluated. {error}")
            ),
        )


def _strip_display_settings(scene: Scene) -> Scene:
    return replace(scene.with_every_run(shown=True), view=View(), pinned=None)
