"""The state of a session's requests to the descent worker."""

from dataclasses import dataclass

from gdexplorer.scene.scene import Scene


@dataclass(frozen=True, eq=False)
class Load:
    """One call of `Session.load`. The edits that follow it belong to the same load."""

    should_play: bool


@dataclass(frozen=True, eq=False)
class Request:
    """A scene that was sent to the worker, and the load that it belongs to."""

    scene: Scene
    load: Load | None


@dataclass
class RequestState:
    """Which request was sent last, and which one's result is displayed.

    The worker answers in order but skips superseded requests, so `displayed` trails `latest`.
    """

    latest: Request | None = None
    displayed: Request | None = None

    @property
    def is_current(self) -> bool:
        """Whether the displayed result answers the latest request."""
        return self.displayed is not None and self.displayed is self.latest

    @property
    def pending_load(self) -> Load | None:
        """The latest load, until its first result is displayed."""
        load = self.latest.load if self.latest else None
        return None if self.displayed and self.displayed.load is load else load

    def accepts(self, request: Request) -> bool:
        """Return whether a result of `request` may be displayed.

        Results of earlier edits are, so that the views keep moving during a drag. Results from
        before the latest load are not, since they show another problem.
        """
        return self.latest is not None and request.load is self.latest.load

    def begin(self, scene: Scene, load: Load | None = None) -> Request:
        """Return a new latest request, which belongs to `load` or else to the latest load."""
        self.latest = Request(scene, load or (self.latest.load if self.latest else None))
        return self.latest

    def roll_back(self) -> None:
        """Make the displayed request the latest one again, after a later one has failed."""
        self.latest = self.displayed
