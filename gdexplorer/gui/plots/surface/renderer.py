"""An orthographic renderer for height fields, by the floating horizon algorithm.

Each column of pixels sees one line across the box's floor. Along that line, from front to back,
the surface is visible only where it projects above everything in front of it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.plots.surface.height_field import BOX_HEIGHT, HeightField, interpolate_bilinear

SHADE_COUNT = 64

_MAX_PREVIEW_PIXELS, _MAX_PIXELS = 130_000, 2_400_000
_REFINEMENT_DELAY = 0.12  # seconds; during a drag, the next request cancels this one meanwhile
_HEIGHT_BINS = 4096
_CHUNK_COLUMNS = 96  # few enough for a chunk's arrays to fit in the processor's cache


@dataclass(frozen=True)
class Camera:
    """An orthographic view of the box, in a viewport of `width` × `height` pixels.

    Angles are in degrees. It looks along y at `azimuth` 0, and straight down at `elevation` 90.
    """

    azimuth: float
    elevation: float
    width: float
    height: float
    margin: float

    @property
    def rotation(self) -> tuple[float, float, float, float]:
        """The cosine and sine of the azimuth, then of the elevation."""
        azimuth, elevation = math.radians(self.azimuth), math.radians(self.elevation)
        return math.cos(azimuth), math.sin(azimuth), math.cos(elevation), math.sin(elevation)

    @property
    def zoom(self) -> float:
        """Pixels per unit of the box, at which it fits the viewport from every azimuth."""
        _, _, cos_elevation, sin_elevation = self.rotation
        box_extent = 2**0.5 * sin_elevation + BOX_HEIGHT * cos_elevation
        width_zoom = (self.width - 2.4 * self.margin) / 2**0.5
        return max(min(width_zoom, (self.height - self.margin) / box_extent), 1.0)

    @property
    def origin(self) -> tuple[float, float]:
        """The pixel of the center of the box's floor."""
        box_height = self.zoom * BOX_HEIGHT * self.rotation[2]
        x = self.width / 2 + 0.3 * self.margin
        return x, (self.height - 0.6 * self.margin + box_height) / 2

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pixels of rows of box coordinates, and their depths along the floor."""
        cos, sin, cos_elevation, sin_elevation = self.rotation
        x, y, z = points.T
        depths = x * sin + y * cos
        offsets = np.column_stack([x * cos - y * sin, -depths * sin_elevation - z * cos_elevation])
        return self.origin + self.zoom * offsets, depths


@dataclass(frozen=True, eq=False)
class SurfaceImage:
    """A rendered height field, with a depth buffer.

    Each of `color_indices` is material × SHADE_COUNT + shade. The materials are the contour bands
    from the lowest up, then undefined values, the box's walls and the transparent background.
    """

    height_field: HeightField
    camera: Camera
    color_indices: np.ndarray
    depths: np.ndarray

    def is_visible(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """Return a mask of the projected points that the surface does not occlude."""
        row_count, column_count = self.depths.shape
        # Test slightly above each point, or the slope that it lies on would occlude it.
        rows = np.clip((pixels[:, 1] - 1.5) * row_count / self.camera.height, 0, row_count - 1)
        columns = np.clip(pixels[:, 0] * column_count / self.camera.width, 0, column_count - 1)
        return depths <= self.depths[rows.astype(int), columns.astype(int)] + 0.03


def generate_surface_images(
    field: HeightField, camera: Camera, pixel_ratio: float, token: CancellationToken
) -> Iterator[SurfaceImage]:
    """Yield a low-resolution preview, and after a short delay a supersampled image."""
    area = camera.width * camera.height
    yield render_surface(field, camera, min(math.sqrt(_MAX_PREVIEW_PIXELS / area), 1.0), token)
    token.wait(_REFINEMENT_DELAY)
    resolution = min(2 * pixel_ratio, math.sqrt(_MAX_PIXELS / area))
    yield render_surface(field, camera, resolution, token, is_final=True)


def render_surface(
    field: HeightField,
    camera: Camera,
    resolution: float,
    token: CancellationToken,
    is_final: bool = False,
) -> SurfaceImage:
    """Render `field` with `resolution` image pixels for each pixel of the viewport."""
    cos, sin, cos_elevation, sin_elevation = camera.rotation
    shape = tuple(max(round(length * resolution), 2) for length in (camera.width, camera.height))
    # The screen coordinates, in box units, of each column and of each row from the bottom up.
    screen_x: np.ndarray = (np.arange(shape[0]) + 0.5) * camera.width / shape[0] - camera.origin[0]
    screen_y: np.ndarray = (
        camera.origin[1] - (np.arange(shape[1])[::-1] + 0.5) * camera.height / shape[1]
    )
    screen_x, screen_y = ((each / camera.zoom).astype(np.float32) for each in (screen_x, screen_y))

    # The light is above and to the left of the camera, and rotates with it.
    light_direction = np.array([-0.5 * cos - 0.25 * sin, 0.5 * sin - 0.25 * cos, 0.83], np.float32)
    lighting = np.clip(field.normals @ light_direction * 0.62 + 0.38, 0, 1) * (SHADE_COUNT - 1)
    lighting[field.is_undefined] = -1e4  # stays negative when interpolated with its neighbors
    bands = np.searchsorted(field.levels, np.linspace(0, BOX_HEIGHT, _HEIGHT_BINS + 1))
    undefined, wall, background = len(field.levels) + 1 + np.arange(3)
    sample_fractions = np.linspace(0, 1, 480 if is_final else 110, dtype=np.float32)

    materials = np.full(shape, background, dtype=np.uint16)
    shades, depths = np.zeros_like(materials), np.full(shape, np.inf, dtype=np.float32)
    box_columns = np.flatnonzero(np.abs(screen_x) < (abs(cos) + abs(sin)) / 2)
    for start in range(0, len(box_columns), _CHUNK_COLUMNS):
        token.raise_if_cancelled()
        chunk = slice(box_columns[start], box_columns[start : start + _CHUNK_COLUMNS][-1] + 1)
        offsets = screen_x[chunk, None]
        near, far, enters_left_wall = _intersect_floor(offsets, cos, sin)
        sample_depths = near + (far - near) * sample_fractions
        x, y = offsets * cos + sample_depths * sin, sample_depths * cos - offsets * sin
        heights = interpolate_bilinear(field.heights, x, y)
        sample_y = sample_depths * sin_elevation + heights * cos_elevation

        hits = _find_first_hits(sample_y, screen_y)
        is_surface = (hits > 0) & (hits < len(sample_fractions))
        columns, rows = np.nonzero(is_surface)
        after = hits[is_surface] + columns * len(sample_fractions)
        pixel_y, before = screen_y[rows], after - 1
        y_before = sample_y.take(before)
        weights = np.clip((pixel_y - y_before) / (sample_y.take(after) - y_before + 1e-12), 0, 1)
        depth, shade = (
            samples.take(before) + weights * (samples.take(after) - samples.take(before))
            for samples in (sample_depths, interpolate_bilinear(lighting, x, y))
        )
        bins = (pixel_y - depth * sin_elevation) * (_HEIGHT_BINS / BOX_HEIGHT / cos_elevation)
        band = bands.take(bins.astype(np.intp), mode="clip")
        materials[chunk][is_surface] = np.where(shade < 0, undefined, band)
        shades[chunk][is_surface] = np.where(shade < 0, SHADE_COUNT - 1, shade)
        depths[chunk][is_surface] = depth

        is_wall = (hits == 0) & (screen_y >= near * sin_elevation)
        wall_shades = np.where(enters_left_wall, 60, 48).astype(np.uint16)
        np.copyto(materials[chunk], np.uint16(wall), where=is_wall)
        np.copyto(shades[chunk], wall_shades, where=is_wall)
        np.copyto(depths[chunk], near, where=is_wall)

    # Darken the pixels where the material changes, which draws the contour lines and outlines.
    is_edge = np.zeros(shape, dtype=bool)
    is_edge[1:] = materials[1:] != materials[:-1]
    is_edge[:, 1:] |= materials[:, 1:] != materials[:, :-1]
    shades[is_edge] = shades[is_edge] * (0.62 if is_final else 0.88)
    color_indices = np.ascontiguousarray((materials * np.uint16(SHADE_COUNT) + shades).T[::-1])
    return SurfaceImage(field, camera, color_indices, depths.T[::-1])


def _intersect_floor(offsets: np.ndarray, cos: float, sin: float) -> tuple[np.ndarray, ...]:
    """Intersect the line of each screen offset with the floor, by the slab method.

    Return the depths at which it enters and leaves, and whether it enters through the left wall.
    """
    (x_near, x_far), (y_near, y_far) = (
        (-start / direction - 0.5 / abs(direction), -start / direction + 0.5 / abs(direction))
        for start, direction in ((offsets * cos, sin or 1e-9), (-offsets * sin, cos or 1e-9))
    )
    enters_left_wall = (x_near > y_near) == (cos * sin > 0)
    return np.maximum(x_near, y_near), np.minimum(x_far, y_far), enters_left_wall


def _find_first_hits(sample_y: np.ndarray, screen_y: np.ndarray) -> np.ndarray:
    """Return, for each column and each row, the index of the first sample at or above that row."""
    horizon = np.maximum.accumulate(sample_y, axis=1)
    column_count, row_count = len(sample_y), len(screen_y)
    rows_per_unit = (row_count - 1) / (screen_y[-1] - screen_y[0])
    covered_rows = np.clip(np.floor((horizon - screen_y[0]) * rows_per_unit) + 1, 0, row_count)
    bins = covered_rows.astype(np.intp) + np.arange(column_count)[:, None] * (row_count + 1)
    counts = np.bincount(bins.ravel(), minlength=column_count * (row_count + 1))
    return counts.reshape(column_count, row_count + 1)[:, :row_count].cumsum(axis=1)
