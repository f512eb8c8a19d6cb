"""Encodes a figure as PNG, SVG or PDF, or its playback as GIF or WebP."""

import html
import math
import re
from contextlib import closing
from functools import partial
from io import BytesIO
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QBuffer, QMarginsF, QRect
from PySide6.QtGui import QFontMetricsF, QImage, QPageSize, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication

from gdexplorer.atomic_file import write_atomically
from gdexplorer.export.output_path import ANIMATION_SUFFIXES
from gdexplorer.gui.features.export.animation import AnimationBuffer
from gdexplorer.gui.model.playhead import Timeline
from gdexplorer.gui.rendering.figure import PAGE_SIZE, Figure
from gdexplorer.gui.rendering.replay import Snapshot
from gdexplorer.gui.rendering.steps import Steps, await_task
from gdexplorer.gui.theme import themes

_FRAME_MS, _FIRST_FRAME_MS, _LAST_FRAME_MS = 50, 400, 2000
_RENDERING_FRACTION = 0.7  # of an animation's progress bar; encoding takes the rest
_PNG_ZOOM = 2
_SVG_FONT_FAMILIES = "Inter, Arial, Helvetica, 'Liberation Sans', sans-serif"
_INVALID_XML_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SVG_TEXT = re.compile(
    r'<text [^>]*font-size="(?P<size>[0-9.]+)" font-weight="(?P<weight>[0-9]+)"[^>]*>'
    r"(?P<content>[^<]*)"
)


def write_figure(path: Path, snapshot: Snapshot) -> Steps[None]:
    """Replace `path` with a figure or an animation, in the format that its suffix names."""
    suffix = path.suffix.lower()
    with write_atomically(path) as temporary_path:
        if suffix in ANIMATION_SUFFIXES:
            yield from _write_animation(temporary_path, snapshot)
        else:
            temporary_path.write_bytes((yield from render_figure(snapshot, suffix)))


def render_figure(snapshot: Snapshot, suffix: str) -> Steps[bytes]:
    """Return the contents of a ".png", ".svg" or ".pdf" file that shows `snapshot`."""
    encode = {".png": _encode_png, ".svg": _encode_svg, ".pdf": _encode_pdf}[suffix]
    with closing(Figure(snapshot)) as figure:
        yield from figure.prepare()
        return (yield from encode(figure))


def copy_to_clipboard(snapshot: Snapshot) -> Steps[None]:
    """Put the image that a PNG of `snapshot` would hold on the clipboard."""
    with closing(Figure(snapshot)) as figure:
        yield from figure.prepare()
        QApplication.clipboard().setImage((yield from _render_zoomed_image(figure)))


def compute_frame_durations(step_count: int) -> dict[int, int]:
    """Return the index of each iterate that playback shows, with its duration in milliseconds."""
    timeline = Timeline(step_count)
    frame_count = math.ceil(1000 * timeline.duration / _FRAME_MS)
    durations = {0: _FIRST_FRAME_MS}
    for frame in range(frame_count):
        index = min(int(timeline.to_position(frame / frame_count) + 1e-6), step_count)
        durations[index] = durations.get(index, 0) + _FRAME_MS
    return durations | {step_count: _LAST_FRAME_MS}


def _write_animation(path: Path, snapshot: Snapshot) -> Steps[None]:
    with closing(Figure(snapshot)) as figure:
        yield from figure.prepare()
        buffer, session = AnimationBuffer(*PAGE_SIZE.toTuple()), figure.session
        durations = compute_frame_durations(session.playhead.last_index)
        for frame, (index, duration_ms) in enumerate(durations.items()):
            yield _RENDERING_FRACTION * frame / len(durations)
            yield from figure.show_frame(index)
            image = yield from figure.render_image(zoom=1, use_caches=True)
            image.convertTo(QImage.Format.Format_RGBX8888)
            buffer.add_frame(memoryview(image.constBits()), duration_ms)
        yield from await_task(session.tasks, partial(buffer.save, path), _RENDERING_FRACTION)


def _render_zoomed_image(figure: Figure) -> Steps[QImage]:
    yield from figure.refine_contours(_PNG_ZOOM * PAGE_SIZE.width())
    return (yield from figure.render_image(_PNG_ZOOM))


def _encode_png(figure: Figure) -> Steps[bytes]:
    rendered, file = (yield from _render_zoomed_image(figure)), BytesIO()
    image = Image.frombytes("RGB", rendered.size().toTuple(), bytes(rendered.constBits()))
    dpi = (72 * _PNG_ZOOM,) * 2
    yield from await_task(figure.session.tasks, lambda _: image.save(file, "PNG", dpi=dpi))
    return file.getvalue()


def _encode_svg(figure: Figure) -> Steps[bytes]:
    yield from figure.refine_contours()
    file, generator = QBuffer(), QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # Tiny cannot clip
    generator.setOutputDevice(file)
    generator.setResolution(figure.dpi)
    generator.setSize(PAGE_SIZE * (figure.dpi / 72))
    generator.setViewBox(QRect(0, 0, *PAGE_SIZE.toTuple()))
    generator.setTitle("Gradient descent")
    generator.setDescription("Exported from gdexplorer")
    with QPainter(generator) as painter:
        yield from figure.paint(painter, PAGE_SIZE.width())
    svg = _INVALID_XML_CHARACTER.sub(" ", bytes(file.data().data()).decode())
    svg = _SVG_TEXT.sub(_add_text_length, svg)
    return svg.replace('font-family="Inter"', f'font-family="{_SVG_FONT_FAMILIES}"').encode()


def _add_text_length(match: re.Match[str]) -> str:
    """Fix the width of a text element, so that a fallback font does not change the layout."""
    font = themes.current.font(bold=int(match["weight"]) > 400)
    font.setPixelSize(round(float(match["size"])))
    width = QFontMetricsF(font).horizontalAdvance(html.unescape(match["content"]))
    return f'<text textLength="{width:.1f}" lengthAdjust="spacingAndGlyphs"{match[0][5:]}'


def _encode_pdf(figure: Figure) -> Steps[bytes]:
    yield from figure.refine_contours()
    file = QBuffer()
    file.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(file)
    writer.setResolution(figure.dpi)
    writer.setPageSize(QPageSize(PAGE_SIZE, "Slide", QPageSize.SizeMatchPolicy.ExactMatch))
    writer.setPageMargins(QMarginsF())
    writer.setCreator("gdexplorer")
    with QPainter(writer) as painter:
        yield from figure.paint(painter, writer.width())
    return bytes(file.data().data())
