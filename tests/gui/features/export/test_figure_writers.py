from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

from gdexplorer.cancellation import NEVER_CANCELLED
from gdexplorer.data.read import read_text
from gdexplorer.errors import InputError
from gdexplorer.gui.app.headless import export_figure
from gdexplorer.gui.features.export.animation import AnimationBuffer
from gdexplorer.gui.features.export.writers import compute_frame_durations
from gdexplorer.gui.theme import LIGHT
from gdexplorer.scene.edits import EXAMPLES
from gdexplorer.scene.scene import LAYERS, Scene

pytestmark = pytest.mark.usefixtures("qapp")

TWO_RUNS = Scene("ravine", iterations=4).with_options(optimizer=["gd", "adam"], step_size=0.3)
SVG = "{http://www.w3.org/2000/svg}"


def read_svg_text(path):
    return "".join(text.text or "" for text in ElementTree.parse(path).iter(f"{SVG}text"))


def compute_color_fraction(image, color):
    return (np.array(image.convert("RGB")) == list(bytes.fromhex(color[1:]))).all(axis=2).mean()


def test_png_export_with_two_runs_shows_both_colors(tmp_path):
    export_figure(tmp_path / "a.png", TWO_RUNS)
    with Image.open(tmp_path / "a.png") as image:
        assert compute_color_fraction(image, LIGHT.surface) > 0.4
        assert all(
            2e-4 < compute_color_fraction(image, color) < 0.02 for color in LIGHT.run_colors[:2]
        )
        assert compute_color_fraction(image, LIGHT.colormap[-1]) > 0


def test_svg_export_has_only_vectors_and_no_controls(tmp_path):
    export_figure(tmp_path / "a.svg", TWO_RUNS.with_view(ranges=((0, 1), (0, 1))))
    assert not list(ElementTree.parse(tmp_path / "a.svg").iter(f"{SVG}image"))
    text = read_svg_text(tmp_path / "a.svg")
    assert all(each in text for each in ("gd, μ = 0.3", "adam", "step 4 of 4", "Iteration"))
    assert not any(each in text for each in ("Fit the path", "log x"))


def test_svg_export_landscape_only_omits_history(tmp_path):
    export_figure(tmp_path / "a.svg", TWO_RUNS, landscape_only=True)
    assert "Iteration" not in read_svg_text(tmp_path / "a.svg")


def test_svg_export_with_markup_in_column_names_escapes_it(tmp_path):
    table = read_text("<b>a&amp;</b>,</text><g/>\n1,2\n2,3\n4,4\n")
    export_figure(tmp_path / "a.svg", Scene(data=table, iterations=5))
    assert all(name in read_svg_text(tmp_path / "a.svg") for name in table.column_names)


def test_pdf_export_has_one_vector_page(tmp_path):
    export_figure(tmp_path / "a.pdf", TWO_RUNS)
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"/MediaBox [0 0 960.000000 540.000000]" in content
    assert b"/Count 1" in content
    assert b"/Subtype /Image" not in content


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
def test_animation_export_holds_first_and_last_frames_and_loops(tmp_path, suffix):
    export_figure(tmp_path / f"a{suffix}", TWO_RUNS)
    with Image.open(tmp_path / f"a{suffix}") as animation:
        assert animation.info["loop"] == 0
        frames = [
            (compute_color_fraction(frame, LIGHT.run_colors[0]), frame.info["duration"])
            for frame in ImageSequence.Iterator(animation)
        ]
    assert [duration for _, duration in frames] == [1000, 600, 600, 600, 2000]
    assert frames[-1][0] > frames[0][0]


@pytest.mark.parametrize("function", ["x", "1/x + y", "0*x*y", "sqrt(x*y)", "x^2 + y^2 + z^2"])
def test_svg_export_with_degenerate_function_has_legend(tmp_path, function):
    export_figure(tmp_path / "a.svg", Scene(function, iterations=30).with_options(step_size=5))
    assert "gd" in read_svg_text(tmp_path / "a.svg")


def test_png_export_with_invalid_scene_keeps_existing_file(tmp_path):
    (tmp_path / "a.png").write_text("old")
    with pytest.raises(InputError, match="Mini-batches"):
        export_figure(tmp_path / "a.png", TWO_RUNS.with_options(batch_size=3))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@given(st.integers(0, 10**7))
def test_compute_frame_durations_for_any_run_is_ordered_and_bounded(steps):
    indexes = list(compute_frame_durations(steps))
    assert indexes == sorted(indexes)
    assert (indexes[0], indexes[-1]) == (0, steps)
    assert len(indexes) <= 141


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
def test_animation_buffer_save_keeps_frequent_colors_exact(tmp_path, suffix):
    frames = np.random.default_rng(0).integers(200, 256, (3, 40, 60, 3), dtype=np.uint8)
    frames[:, :10], frames[:, 10:20] = (255, 255, 255), (253, 253, 252)
    buffer = AnimationBuffer(60, 40)
    for frame in frames:
        buffer.add_frame(Image.fromarray(frame).tobytes("raw", "RGBX"), 50)
    buffer.save(tmp_path / f"a{suffix}", NEVER_CANCELLED)
    with Image.open(tmp_path / f"a{suffix}") as saved:
        decoded = np.array(
            [np.array(each.convert("RGB")) for each in ImageSequence.Iterator(saved)]
        )
    assert (decoded[:, :20] == frames[:, :20]).all()
    assert np.abs(decoded.astype(int) - frames).max() < 16


@pytest.mark.parametrize("layer", LAYERS)
def test_svg_export_with_layer_adds_its_note(tmp_path, layer):
    scene = Scene("(x^2 - 1)^2 + y^2", iterations=40)
    export_figure(tmp_path / "plain.svg", scene)
    export_figure(tmp_path / "layered.svg", scene.with_view(layers=(layer,)))
    assert read_svg_text(tmp_path / "layered.svg") != read_svg_text(tmp_path / "plain.svg")
    assert not any(word in read_svg_text(tmp_path / "layered.svg") for word in ("Working", "Drag"))


@pytest.mark.parametrize(
    ("example", "panel", "expected"),
    [
        ("Iris classifier", None, "P(virginica)"),
        ("Iris classifier", "losses", "likelihood L"),
    ],
)
def test_svg_export_of_fit_draws_open_panel_or_data_as_vectors(tmp_path, example, panel, expected):
    scene = EXAMPLES[example].with_options(iterations=20).with_view(panel=panel)
    export_figure(tmp_path / "a.svg", scene)
    assert expected in read_svg_text(tmp_path / "a.svg")
    assert not list(ElementTree.parse(tmp_path / "a.svg").iter(f"{SVG}image"))


def test_svg_export_of_network_has_text_as_vectors_and_an_image_per_unit(tmp_path):
    scene = Scene(data="xor", model="network", hidden=(3, 2), activation="relu", iterations=20)
    export_figure(tmp_path / "a.svg", scene)
    text = read_svg_text(tmp_path / "a.svg")
    assert all(each in text for each in ("Network 2-3-2-1, relu", "gradient norm", "dead units"))
    assert "click" not in text
    images = list(ElementTree.parse(tmp_path / "a.svg").iter(f"{SVG}image"))
    assert len(images) == 2 + (3 + 2 + 1) + 1  # the features, the units and the decision regions


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
def test_animation_buffer_save_with_partly_changed_frames_restores_each(tmp_path, suffix):
    random, buffer, expected = np.random.default_rng(0), AnimationBuffer(31, 17), []
    colors, frame = random.integers(0, 256, (9, 3), np.uint8), np.zeros((17, 31, 3), np.uint8)
    for index in range(12):
        frame[random.random((17, 31)) < 0.2] = colors[index % 9]
        expected.append(frame.copy())
        buffer.add_frame(Image.fromarray(frame).tobytes("raw", "RGBX"), 50)
    buffer.save(tmp_path / f"a{suffix}", NEVER_CANCELLED)
    with Image.open(tmp_path / f"a{suffix}") as saved:
        actual = [np.array(each.convert("RGB")) for each in ImageSequence.Iterator(saved)]
    assert np.array_equal(actual, expected)
