"""The light and dark themes: colors, fonts and the style sheet."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from gdexplorer.paths import get_resource_path

Role = QPalette.ColorRole

# Twelve colors cannot be told apart reliably, so each run also has its own marker.
MARKERS = (
    "circle", "square", "triangle", "diamond", "wedge", "plus",
    "pentagon", "cross", "left", "right", "hexagon", "sparkle",
)  # fmt: skip
_CLASS_COLOR_ORDER = (2, 6, 5, 3, 7, 11, 9, 8, 4, 10, 1, 0)  # indexes into `run_colors`


@dataclass(frozen=True)
class Theme:
    """A set of "#rrggbb" colors, and a `scale` that multiplies font sizes and line widths."""

    name: str
    window: str
    surface: str  # The background of fields and plots.
    text: str
    muted: str
    border: str
    grid: str
    accent: str
    on_accent: str
    good: str
    warning: str
    error: str
    contour: str
    colormap: tuple[str, ...]  # From low values of the objective to high ones.
    run_colors: tuple[str, ...]
    scale: float = 1.0

    def with_scale(self, scale: float) -> "Theme":
        """Return this theme at another scale."""
        return replace(self, scale=scale)

    def px(self, size: float) -> int:
        """Return `size` multiplied by the scale, in whole pixels."""
        return round(size * self.scale)

    def font(self, size: float = 14, bold: bool = False) -> QFont:
        """Return the application's font at `size` pixels before scaling."""
        font = QFont(_load_font_families())
        font.setPixelSize(self.px(size))
        font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
        font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
        return font

    def get_run_color(self, style: int) -> str:
        """Return the color of a run's style. A negative style, for a pinned run, is gray."""
        return self.muted if style < 0 else self.run_colors[style % len(self.run_colors)]

    def get_class_color(self, index: int) -> str:
        """Return the color of a class of data. The first runs' colors are the last to be used."""
        return self.run_colors[_CLASS_COLOR_ORDER[index % len(_CLASS_COLOR_ORDER)]]


def get_run_marker(style: int) -> str:
    """Return the name of the marker of a run's style."""
    return MARKERS[max(style, 0) % len(MARKERS)]


# The run colors follow the hues of Okabe and Ito's and of Paul Tol's color-blind-safe palettes,
# adjusted for contrast with the colormap and so that the first seven stay apart when simulated.
LIGHT = Theme(
    name="light", window="#f3f5f8", surface="#ffffff", text="#182230", muted="#566274",
    border="#d0d7e1", grid="#e9edf2", accent="#1f66d0", on_accent="#ffffff",
    good="#08745a", warning="#96580a", error="#bb2d1c", contour="#35607f",
    colormap=("#86b7d9", "#add3e3", "#d3e9e8", "#eef4ea", "#fdfaf0"),
    run_colors=(
        "#d64a00", "#0a55b5", "#2b8a74", "#ab5692", "#2b2b33", "#776141",
        "#835ef6", "#0b87ad", "#86203f", "#5f7412", "#d6456b", "#520004",
    ),
)  # fmt: skip
DARK = Theme(
    name="dark", window="#11151c", surface="#1a202a", text="#e8edf4", muted="#9ca9bb",
    border="#343e4e", grid="#262e3b", accent="#5ea2ff", on_accent="#0b1420",
    good="#4fd6ab", warning="#f2bd5c", error="#ff8e80", contour="#a5cbe6",
    colormap=("#0d1626", "#142942", "#1d3d57", "#2a5265", "#3f666f"),
    run_colors=(
        "#ff9440", "#6cb8ff", "#11f0b6", "#d69dc3", "#f1f1f5", "#f3df4d",
        "#917df5", "#7ee6f7", "#ff7079", "#b4d455", "#ffc2cd", "#d6ac85",
    ),
)  # fmt: skip


class ThemeManager(QObject):
    """Holds the `current` theme. Widgets that paint themselves connect to `changed`."""

    changed = Signal()
    current = LIGHT


themes = ThemeManager()


def apply_theme(app: QApplication, theme: Theme) -> None:
    """Make `theme` current, and restyle every widget."""
    if not app.styleSheet():
        app.setStyle("Fusion")
    themes.current = theme
    app.setFont(theme.font())
    app.setPalette(_create_palette(theme))
    app.setStyleSheet(_create_style_sheet(theme))
    themes.changed.emit()


def load_app_icon() -> QIcon:
    """Load the application's icon."""
    return QIcon(str(get_resource_path("icons", "gdexplorer.svg")))


@cache
def _load_font_families() -> list[str]:
    """Register the bundled fonts. DejaVu Sans supplies the symbols that Inter lacks, such as ∇."""
    ziafont = find_spec("ziafont")  # The typesetter ships that font, and is slow to import.
    assert ziafont and ziafont.origin
    symbol_font = Path(ziafont.origin).with_name("fonts") / "DejaVuSans.ttf"
    for file in (*get_resource_path("fonts").glob("*.otf"), symbol_font):
        QFontDatabase.addApplicationFont(str(file))
    return ["Inter", "DejaVu Sans"]


def _create_palette(theme: Theme) -> QPalette:
    palette = QPalette(QColor(theme.surface), QColor(theme.window))
    text_roles = (Role.WindowText, Role.Text, Role.ButtonText, Role.ToolTipText)
    for color, roles in (
        (theme.text, text_roles),
        (theme.surface, (Role.Base, Role.Button, Role.ToolTipBase)),
        (theme.window, (Role.AlternateBase,)),
        (theme.border, (Role.Mid,)),
        (theme.muted, (Role.PlaceholderText,)),
        (theme.accent, (Role.Highlight, Role.Link, Role.Accent)),
        (theme.on_accent, (Role.HighlightedText,)),
    ):
        for role in roles:
            palette.setColor(role, QColor(color))
    for role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(theme.muted))
    return palette


def _create_style_sheet(t: Theme) -> str:
    """Widgets select variants by property: `tone`, `heading`, `primary`, `chip`, `invalid`."""
    px = t.px
    icons = get_resource_path("icons").as_posix()
    groove, handle = 2 * px(2), 2 * px(7)
    return f"""
    QWidget {{ font-size: {px(14)}px; }}
    QLabel[heading="true"] {{ font-weight: 600; }}
    QLabel[tone="muted"] {{ color: {t.muted}; }}
    QLabel[tone="good"] {{ color: {t.good}; }}
    QLabel[tone="warning"] {{ color: {t.warning}; }}
    QLabel[tone="error"] {{ color: {t.error}; }}
    QLineEdit, QComboBox, QPushButton, QPlainTextEdit {{
        background: {t.surface}; border: 1px solid {t.border}; border-radius: {px(6)}px;
        padding: {px(5)}px {px(8)}px; }}
    QPushButton {{ padding: {px(5)}px {px(12)}px; }}
    QToolButton {{ border: 1px solid transparent; border-radius: {px(6)}px; padding: {px(4)}px; }}
    QToolButton:hover, QPushButton:hover {{ background: {t.grid}; }}
    QToolButton:pressed, QPushButton:pressed {{ background: {t.border}; }}
    QToolButton:checked, QPushButton:checked {{ background: {t.grid}; color: {t.accent}; }}
    *[chip="true"] {{ background: {t.surface}; border: 1px solid {t.border};
        border-radius: {px(6)}px; padding: {px(3)}px {px(7)}px; font-size: {px(12)}px; }}
    *[primary="true"], *[primary="true"]:hover, *[chip="true"]:checked {{
        background: {t.accent}; color: {t.on_accent}; border-color: {t.accent}; }}
    QLineEdit:focus, QComboBox:focus, QPushButton:focus, QToolButton:focus,
    QPlainTextEdit:focus {{ border-color: {t.accent}; }}
    *[primary="true"]:focus, *[chip="true"]:checked:focus {{ border-color: {t.text}; }}
    QLineEdit[invalid="true"] {{ border-color: {t.error}; }}
    QLineEdit:disabled, QComboBox:disabled, QPushButton:disabled {{
        background: {t.window}; color: {t.muted}; border-color: {t.border}; }}
    QComboBox {{ combobox-popup: 0; }}
    QComboBox::drop-down {{ border: none; width: {px(22)}px; }}
    QComboBox::down-arrow {{
        image: url("{icons}/down.svg"); width: {px(12)}px; height: {px(12)}px; }}
    QComboBox QAbstractItemView {{ background: {t.surface}; border: 1px solid {t.border};
        selection-background-color: {t.accent}; selection-color: {t.on_accent}; outline: none; }}
    QCheckBox::indicator {{ width: {px(15)}px; height: {px(15)}px; background: {t.surface};
        border: 1px solid {t.muted}; border-radius: {px(4)}px; }}
    QCheckBox::indicator:checked {{
        background: {t.accent}; border-color: {t.accent}; image: url("{icons}/check.svg"); }}
    QSlider:horizontal {{ min-height: {handle + 8}px; }}
    QSlider::groove:horizontal {{
        height: {groove}px; background: {t.border}; border-radius: {groove // 2}px; }}
    QSlider::sub-page:horizontal {{ background: {t.accent}; border-radius: {groove // 2}px; }}
    QSlider::handle:horizontal {{ width: {handle}px; margin: -{(handle + 4 - groove) // 2}px 0;
        background: {t.surface}; border: 2px solid {t.accent};
        border-radius: {handle // 2 + 2}px; }}
    QSlider::handle:horizontal:hover, QSlider::handle:horizontal:focus {{ background: {t.accent}; }}
    QSlider::sub-page:horizontal:disabled {{ background: {t.border}; }}
    QSlider::handle:horizontal:disabled {{ border-color: {t.border}; }}
    QScrollBar {{ background: transparent; }}
    QScrollBar:vertical {{ width: {px(10)}px; }}
    QScrollBar:horizontal {{ height: {px(10)}px; }}
    QScrollBar::handle {{ background: {t.border}; border-radius: {px(3)}px; margin: 2px; }}
    QScrollBar::handle:vertical {{ min-height: {px(24)}px; }}
    QScrollBar::handle:horizontal {{ min-width: {px(24)}px; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
    QTabWidget::pane {{ border: none; }}
    QTabBar::tab {{ padding: {px(5)}px {px(10)}px; color: {t.muted};
        border-bottom: 2px solid transparent; }}
    QTabBar::tab:selected {{ color: {t.text}; border-color: {t.accent}; }}
    QSplitter::handle {{ background: {t.window}; }}
    QMenuBar {{ background: {t.window}; }}
    QMenu {{ background: {t.surface}; border: 1px solid {t.border}; padding: {px(4)}px; }}
    QMenu::item {{ padding: {px(5)}px {px(18)}px; border-radius: {px(4)}px; }}
    QMenu::item:selected, QMenuBar::item:selected {{ background: {t.grid}; color: {t.text}; }}
    QToolTip {{ background: {t.surface}; color: {t.text}; border: 1px solid {t.border};
        padding: {px(4)}px; }}
    """
