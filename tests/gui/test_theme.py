import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from colorspacious import cspace_convert
from PySide6.QtGui import QColor, QFontInfo

from gdexplorer.gui.theme import DARK, LIGHT, get_run_marker, load_app_icon


def compute_contrast_ratio(first, second):
    """Return the contrast ratio as WCAG 2 defines it."""

    def compute_luminance(color):
        r, g, b = (
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
            for c in QColor(color).getRgbF()[:3]
        )
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05

    ratio = compute_luminance(first) / compute_luminance(second)
    return max(ratio, 1 / ratio)


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=["light", "dark"])
def test_theme_text_and_run_colors_have_enough_contrast(theme):
    for text_color in (theme.text, theme.muted, theme.good, theme.warning, theme.error):
        assert (
            min(
                compute_contrast_ratio(text_color, theme.window),
                compute_contrast_ratio(text_color, theme.surface),
            )
            >= 4.5
        )
    assert len(set(theme.run_colors)) == len({get_run_marker(style) for style in range(12)}) == 12
    for run_color in theme.run_colors:
        assert compute_contrast_ratio(run_color, theme.surface) >= 3
        assert (
            min(compute_contrast_ratio(run_color, background) for background in theme.colormap)
            >= 1.9
        )


def simulate_colors(colors, deficiency):
    """Return CAM02-UCS coordinates under the model of Machado, Oliveira and Fernandes (2009)."""
    space = {"name": "sRGB1+CVD", "cvd_type": deficiency, "severity": 100}
    simulated = cspace_convert([QColor(color).getRgbF()[:3] for color in colors], space, "sRGB1")
    return cspace_convert(simulated.clip(0, 1), "sRGB1", "CAM02-UCS")


@pytest.mark.parametrize("deficiency", ["protanomaly", "deuteranomaly", "tritanomaly"])
@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=["light", "dark"])
def test_theme_colors_with_color_blindness_stay_distinct(theme, deficiency):
    # Seven colors cover a race of six and the two classes. Later runs also differ by marker.
    for colors in (theme.run_colors[:7], (theme.good, theme.error), (theme.good, theme.accent)):
        pairs = combinations(simulate_colors(colors, deficiency), 2)
        assert min(np.linalg.norm(first - second) for first, second in pairs) >= 10
    assert (np.diff(simulate_colors(theme.colormap, deficiency)[:, 0]) > 0).all()


def test_theme_bundled_font_and_icon_load(qapp):
    assert QFontInfo(LIGHT.font()).family() == "Inter"
    assert not load_app_icon().pixmap(32).isNull()


@pytest.mark.skipif(sys.platform != "linux", reason="hides the system fonts through fontconfig")
def test_theme_font_without_system_fonts_has_every_symbol_of_app(tmp_path):
    root = Path(__file__).parents[2]
    patterns = ("gdexplorer/**/*.py", "resources/lessons/*", "resources/*.toml", "docs/*.md")
    text = "".join(path.read_text("utf-8") for pattern in patterns for path in root.glob(pattern))
    symbols = "".join(symbol for symbol in set(text) if symbol.isprintable())
    script = """
import sys
from PySide6.QtGui import QFontMetrics
from gdexplorer.gui.app.application import get_application
metrics = QFontMetrics(get_application().font())
print(ascii([symbol for symbol in sys.argv[1] if not metrics.inFontUcs4(ord(symbol))]))
"""
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    environment = os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    command = [sys.executable, "-c", script, symbols + "\N{CJK UNIFIED IDEOGRAPH-4E2D}"]
    process = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)
    assert process.stdout.strip() == r"['\u4e2d']", process.stderr  # the control is missing
