"""Tests of the Python interface in a notebook."""

import base64
import io
import os
import re
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from PIL import Image

import gdexplorer as gd

ROOT = Path(__file__).parents[2]


def execute_notebook(notebook, **environment):
    """Return the outputs of each code cell, from a kernel that has no display."""
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    inherited = {name: value for name, value in os.environ.items() if name not in hidden}
    client = NotebookClient(notebook, timeout=60, kernel_name="python3")
    client.execute(env=inherited | {"PYTHONPATH": str(ROOT)} | environment)
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


def decode_figure(html):
    (data,) = re.findall('src="data:image/png;base64,([^"]*)"', html)
    return Image.open(io.BytesIO(base64.b64decode(data)))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_tutorial_without_display_shows_its_figures():
    cells = execute_notebook(nbformat.read(ROOT / "docs" / "notebook-tutorial.ipynb", 4))
    outputs = [output for cell in cells for output in cell]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    pages = [each.data["text/html"] for each in outputs if "text/html" in each.get("data", {})]
    expected = ["unfinished", "diverged", "SciPy&#x27;s BFGS", "sequential-update", "4 minima"]
    for html, text in zip(pages, expected, strict=True):
        assert text in html
        pixels = np.asarray(decode_figure(html))
        assert pixels.shape == (1080, 1920, 3)
        assert (np.ptp(pixels, axis=2) > 20).mean() > 0.05  # the landscape's colors


def test_show_in_kernel_returns_and_window_runs_between_cells():
    sources = [
        "import gdexplorer as gd\n"
        "gd.show(gd.gradient_descent(lambda v: v @ v, [1, 2], 0.1, 20))\n"
        "from PySide6.QtWidgets import QApplication, QMainWindow\n"
        "(window,) = [w for w in QApplication.topLevelWidgets() if isinstance(w, QMainWindow)]",
        "import asyncio\n"
        "while not window.session.is_idle:\n"
        "    await asyncio.sleep(0.01)\n"
        "print(window.isVisible(), window.landscape.contour.contour_data.values.min() < 0.01)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    outputs = execute_notebook(notebook, QT_QPA_PLATFORM="offscreen")
    assert [each.text for each in outputs[1] if each.name == "stdout"] == ["True True\n"]


def test_html_where_qt_cannot_load_is_escaped_table(monkeypatch):
    monkeypatch.setitem(sys.modules, "gdexplorer.gui.app.headless", None)
    html = gd.diagnose("x^2", [1, 0.5], name="<b>a & b</b>")._repr_html_()
    assert html.startswith("<table")
    assert "&lt;b&gt;a &amp; b&lt;/b&gt;" in html
    assert "<b>" not in html


def test_html_of_function_that_raises_off_its_path_has_figure(qapp):
    def compute_value(v):
        assert v[0] > 0
        return v[0] - np.log(v[0]) + v[1] ** 2

    run = gd.gradient_descent(compute_value, [3, 2], 0.3, 30)
    assert decode_figure(run._repr_html_()).size == (1920, 1080)
