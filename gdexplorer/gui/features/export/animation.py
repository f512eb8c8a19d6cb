"""Buffers the frames of an animation, and encodes them as GIF or WebP. It uses no Qt."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from typing_extensions import override

from gdexplorer.cancellation import CancellationToken

_PALETTE_SIZE = 255  # GIF reserves the last index for pixels that are unchanged from the last frame
_EXACT_COLOR_COUNT = 96  # enough for the background, the contour bands, the runs and the text
_PALETTE_SAMPLE_FRAMES = 8
_NO_COLOR = 2**24


class AnimationBuffer:
    """Holds frames of one size until they are saved, each as the pixels that it changes."""

    def __init__(self, width: int, height: int) -> None:
        self._size = width, height
        self._last_pixels = np.full(width * height, _NO_COLOR, "<u4")
        self._changes: list[tuple[np.ndarray, bytes]] = []  # a packed mask and compressed pixels
        self._durations_ms: list[int] = []

    def add_frame(self, rgbx: bytes | memoryview, duration_ms: int) -> None:
        """Append a frame whose pixels are four bytes each: red, green, blue and one unused."""
        pixels = np.frombuffer(rgbx, "<u4") & 0xFFFFFF
        is_changed, self._last_pixels = pixels != self._last_pixels, pixels
        compressed = zlib.compress(pixels[is_changed].tobytes(), 1)
        self._changes.append((np.packbits(is_changed), compressed))
        self._durations_ms.append(duration_ms)

    def save(self, path: Path, token: CancellationToken) -> None:
        """Write an endlessly looping GIF if `path` ends in .gif, and a lossless WebP otherwise.

        All frames share one palette, so static regions do not flicker and compress well.
        """
        frames = self._quantize_frames(token)
        options = {"save_all": True, "duration": self._durations_ms, "loop": 0}
        if path.suffix.lower() == ".gif":
            next(frames).save(path, "GIF", append_images=frames, optimize=True, **options)
        else:
            image = _LazyFrames((frame.convert("RGBA") for frame in frames), len(self._changes))
            image.save(path, "WEBP", lossless=True, quality=40, method=2, kmax=0, **options)

    def _quantize_frames(self, token: CancellationToken) -> Iterator[Image.Image]:
        palette = _Palette(self._sample_pixels())
        indexes = np.zeros(len(self._last_pixels), np.uint8)
        for frame, (is_changed, pixels) in enumerate(self._decode_changes()):
            token.report_progress(frame / len(self._changes))
            indexes[is_changed] = palette.quantize(pixels)
            image = Image.frombytes("P", self._size, indexes.tobytes())
            image.putpalette(palette.colors.tobytes())
            yield image

    def _sample_pixels(self) -> np.ndarray:
        """Return the pixels of a few evenly spaced frames."""
        sample = np.linspace(0, len(self._changes) - 1, _PALETTE_SAMPLE_FRAMES).astype(int)
        current, frames = np.zeros_like(self._last_pixels), []
        for frame, (is_changed, pixels) in enumerate(self._decode_changes()):
            current[is_changed] = pixels
            if frame in sample:
                frames.append(current.copy())
        return np.concatenate(frames)

    def _decode_changes(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each frame's mask of changed pixels, and those pixels packed as 0xBBGGRR."""
        for mask, compressed in self._changes:
            is_changed = np.unpackbits(mask, count=len(self._last_pixels)).view(bool)
            yield is_changed, np.frombuffer(zlib.decompress(compressed), "<u4")


class _Palette:
    """A palette that keeps the most frequent colors exact.

    Pillow's own nearest-color search is approximate, and maps a white background to gray.
    """

    def __init__(self, pixels: np.ndarray) -> None:
        distinct, counts = np.unique(pixels, return_counts=True)
        by_frequency = _unpack_channels(distinct[np.argsort(counts)[::-1]])
        self.colors = by_frequency[:_PALETTE_SIZE]
        if len(by_frequency) > _PALETTE_SIZE:
            frequent, rare = np.split(by_frequency, [_EXACT_COLOR_COUNT])
            centers = Image.fromarray(rare[None]).quantize(_PALETTE_SIZE - _EXACT_COLOR_COUNT)
            self.colors = np.vstack([frequent, np.array(centers.getpalette(), "u1").reshape(-1, 3)])
        self._lookup = np.zeros(2**24, np.uint8)  # palette index + 1, or 0 if not yet computed

    def quantize(self, pixels: np.ndarray) -> np.ndarray:
        """Return the index of the nearest palette color for each packed pixel."""
        missing = np.unique(pixels[self._lookup[pixels] == 0])
        colors = self.colors.astype(np.float32)
        for chunk in np.array_split(missing, 1 + len(missing) // 4096):
            distances = (colors**2).sum(axis=1) - 2 * (_unpack_channels(chunk) @ colors.T)
            self._lookup[chunk] = distances.argmin(axis=1) + 1
        return np.asarray(self._lookup[pixels] - 1)


def _unpack_channels(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]


class _LazyFrames(Image.Image):
    """A multi-frame image that takes each frame from an iterator, so it can only seek forward.

    With `append_images`, Pillow's WebP writer would hold every frame in memory at once.
    """

    def __init__(self, frames: Iterator[Image.Image], frame_count: int) -> None:
        super().__init__()
        self._frames, self._index, self.n_frames = frames, -1, frame_count
        self.seek(0)

    @override
    def seek(self, frame: int) -> None:
        while self._index < frame:
            image, self._index = next(self._frames), self._index + 1
            self.im, self._mode, self._size = image.im, image.mode, image.size
