"""The playhead: an index into a run that has already been computed, and its animation."""

import math

from PySide6.QtCore import QElapsedTimer, QObject, Qt, QTimer, Signal

_SECONDS_PER_STEP = 0.6
_MAX_DURATION_SECONDS = 7.0
_SECONDS_PER_SUBSTEP = 1.2
_FRAME_MS = 16
_INITIAL_STEP_FRACTION = 0.8  # Play skips this much of a step, so that it responds at once.


class Timeline:
    """Maps playing time to steps: linearly for a short run, exponentially for a long one."""

    def __init__(self, step_count: int) -> None:
        self._step_count = max(step_count, 1)
        self.duration = min(self._step_count * _SECONDS_PER_STEP, _MAX_DURATION_SECONDS)
        # Bisect for the growth rate at which the first step is as slow as in a short run.
        initial_rate = self.duration / (self._step_count * _SECONDS_PER_STEP)
        low, high = 1e-9, 60.0
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if middle / math.expm1(middle) > initial_rate else (low, middle)
            )
        self._growth_rate = low

    def to_position(self, fraction: float) -> float:
        """Return the fractional step that is reached after `fraction` of the duration."""
        return self._step_count * (
            math.expm1(self._growth_rate * fraction) / math.expm1(self._growth_rate)
        )

    def to_fraction(self, position: float) -> float:
        """Return the fraction of the duration after which step `position` is reached."""
        return (
            math.log1p(position / self._step_count * math.expm1(self._growth_rate))
            / self._growth_rate
        )


class Playhead(QObject):
    """The iterate that every view displays. Change the attributes only through the methods.

    Attributes
    ----------
    index, last_index : int
        The displayed iterate, and the last one that exists.
    is_final : bool
        Whether no more iterates will arrive.
    speed : float
        The multiplier of the playing rate.
    substep_count : int
        If not 0, Play, Step and Back go through this many substeps of each iterate, such as the
        nodes of a computation graph. Any other move arrives at an iterate's last substep.
    """

    index_changed = Signal(int)  # also when only the substep has changed
    length_changed = Signal(int)
    playing_changed = Signal(bool)
    speed_changed = Signal(float)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.index = 0
        self.last_index = 0
        self.is_final = True
        self.speed = 1.0
        self.timeline = Timeline(0)
        # The requested index, which may exceed a shorter run's. Infinity means the end of any run.
        self._position = 0.0
        self.substep_count = 0
        self._substep = 0.0  # Fractional while playing. Infinity means the last of any count.
        self._clock = QElapsedTimer()
        self._timer = QTimer(self, interval=_FRAME_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance_by_clock)

    @property
    def is_playing(self) -> bool:
        """Whether the index is advancing with time."""
        return self._timer.isActive()

    @property
    def substep(self) -> int:
        """The displayed substep of the iterate."""
        return int(min(self._substep, max(self.substep_count - 1, 0)))

    @property
    def is_at_last_substep(self) -> bool:
        """Whether the iterate has substeps, and the last of them is displayed."""
        return self.substep == self.substep_count - 1

    def set_substep_count(self, count: int, substep: int | None = None) -> None:
        """Divide each iterate into `count` substeps, and go to `substep` if it is given."""
        if substep is not None:
            self._substep = substep
        elif self.is_playing:
            self._substep = 0
        self.substep_count = count
        self.index_changed.emit(self.index)

    def set_length(self, last_index: int, is_final: bool) -> None:
        """Record that iterates 0 to `last_index` exist, and whether they are all of them."""
        self.is_final = is_final
        if last_index != self.last_index:
            self.last_index, self.timeline = last_index, Timeline(last_index)
            self._set_position(self._position)
            self.length_changed.emit(last_index)

    def set_speed(self, speed: float) -> None:
        """Set the multiplier of the playing rate."""
        if speed != self.speed:
            self.speed = speed
            self.speed_changed.emit(speed)

    def play(self) -> None:
        """Start playing, from the beginning if the playhead is at the end."""
        if self.is_playing:
            return
        self._clock.start()
        self._timer.start()
        is_at_end = self._position == math.inf or (self.is_final and self.index == self.last_index)
        if is_at_end and not self._has_next_substep():
            self._set_position(0, substep=0)
        self._substep = (
            self.substep + _INITIAL_STEP_FRACTION if self.substep_count else self._substep
        )
        self._position = max(self._position, self.index + _INITIAL_STEP_FRACTION)
        self.playing_changed.emit(True)

    def pause(self) -> None:
        """Stop playing."""
        if self.is_playing:
            self._timer.stop()
            self.playing_changed.emit(False)

    def toggle(self) -> None:
        """Pause if playing, and otherwise play."""
        if self.is_playing:
            self.pause()
        else:
            self.play()

    def seek(self, index: int, substep: float = math.inf) -> None:
        """Pause at `index`, clamped to the run, and at its last substep unless one is given."""
        is_at_end = index >= self.last_index > 0 and self.is_final
        self._set_position(math.inf if is_at_end else max(0, min(index, self.last_index)), substep)
        self.pause()

    def step_forward(self) -> None:
        """Pause at the next substep or iterate."""
        if self._has_next_substep():
            self.seek(self.index, self.substep + 1)
        else:
            is_new_pass = self.substep_count and self.index < self.last_index
            self.seek(self.index + 1, 0 if is_new_pass else math.inf)

    def step_back(self) -> None:
        """Pause at the previous substep or iterate."""
        if self.substep:
            self.seek(self.index, self.substep - 1)
        else:
            self.seek(self.index - 1, math.inf if self.index else 0)

    def reset(self) -> None:
        """Pause at the start."""
        self.seek(0, substep=0)

    def seek_to_end(self) -> None:
        """Pause at the last iterate, and stay at the end when the run changes."""
        self._set_position(math.inf, substep=math.inf)
        self.pause()

    def advance(self, seconds: float) -> None:
        """Move forward by `seconds` of playing time."""
        if self.substep_count:
            self._advance_substep(seconds * self.speed / _SECONDS_PER_SUBSTEP)
            return
        if self._position < self.last_index:
            self._substep = math.inf
            elapsed = seconds * self.speed / self.timeline.duration
            fraction = self.timeline.to_fraction(self._position) + elapsed
            self._set_position(min(self.timeline.to_position(min(fraction, 1)), self.last_index))
        if self.is_final and self._position >= self.last_index:
            self.seek_to_end()

    def _advance_by_clock(self) -> None:
        self.advance(self._clock.restart() / 1000)

    def _has_next_substep(self) -> bool:
        return self.substep < self.substep_count - 1

    def _advance_substep(self, distance: float) -> None:
        substep = min(self._substep + distance, self.substep + 1)  # a slow frame skips no substep
        if substep < self.substep_count:
            self._set_position(self._position, substep)
        elif self.index < self.last_index:
            self._set_position(self.index + 1, substep=0)
        elif self.is_final:
            self.seek_to_end()

    def _set_position(self, position: float, substep: float | None = None) -> None:
        previous_substep, self._position = self.substep, position
        self._substep = self._substep if substep is None else substep
        index = int(min(position, self.last_index))
        if index != self.index or self.substep != previous_substep:
            self.index = index
            self.index_changed.emit(index)
