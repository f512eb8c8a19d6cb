import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdexplorer.gui.model.playhead import Playhead, Timeline


@pytest.fixture
def playhead(qapp):
    playhead = Playhead()
    yield playhead
    playhead.pause()


@pytest.mark.parametrize(("steps", "seconds"), [(10, 6), (500, 7), (10_000_000, 7)])
def test_play_any_length_starts_slowly_and_ends_within_seconds(playhead, steps, seconds):
    playhead.set_length(steps, is_final=True)
    playhead.play()
    frames = []
    while playhead.is_playing:
        playhead.advance(0.02)
        frames.append(playhead.index)
    assert len(frames) * 0.02 == pytest.approx(seconds, abs=0.6)
    assert frames[6] == frames[11] == 1  # The first step is immediate; the second is not.
    assert frames[-1] == steps


@given(st.integers(1, 10_000_000), st.floats(0, 1))
def test_timeline_to_fraction_inverts_to_position(steps, fraction):
    timeline = Timeline(steps)
    assert timeline.to_fraction(timeline.to_position(fraction)) == pytest.approx(fraction, abs=1e-9)


def test_seek_to_end_follows_a_streaming_run(playhead):
    playhead.set_length(10, is_final=True)
    playhead.seek_to_end()
    for last_index, is_final in [(0, False), (40, False), (90, True), (3, True)]:
        playhead.set_length(last_index, is_final)
        assert playhead.index == last_index
    playhead.play()
    assert playhead.index == 0


def test_seek_index_is_restored_after_a_shorter_run(playhead):
    playhead.set_length(100, is_final=True)
    playhead.seek(42)
    playhead.set_length(1, is_final=True)
    assert playhead.index == 1
    playhead.set_length(100, is_final=True)
    assert playhead.index == 42


def test_play_unfinished_run_waits_at_last_index(playhead):
    playhead.set_length(2, is_final=False)
    playhead.play()
    playhead.advance(60)
    assert (playhead.index, playhead.is_playing) == (2, True)
