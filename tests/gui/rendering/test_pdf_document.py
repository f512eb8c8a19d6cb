from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest
from pypdf import PdfReader

from gdexplorer.gui.rendering.pdf_document import (
    AnswerLines,
    Formula,
    Grid,
    Heading,
    Picture,
    Section,
    Text,
    render_pdf,
)
from gdexplorer.gui.theme import LIGHT
from gdexplorer.gui.widgets.text_layout import FormulaBlock, layout_paragraph, typeset_formulas
from gdexplorer.lessons.markup import find_formulas, parse_paragraphs

pytestmark = pytest.mark.usefixtures("qapp")


def render_pages(blocks):
    with ThreadPoolExecutor(1) as executor:
        content = executor.submit(render_pdf, "Footer", blocks).result()
    return [" ".join(page.extract_text().split()) for page in PdfReader(BytesIO(content)).pages]


def layout_text(text, width):
    [spans] = parse_paragraphs(text)
    return layout_paragraph(spans, LIGHT.font(16), width, typeset_formulas(find_formulas(text)))


def test_render_pdf_literal_text_keeps_markup_characters():
    name = "<b>$x$ **Ann**"
    [page] = render_pages([Text(name, is_markup=False), Text("**Bob**"), Formula("x^2")])
    assert name in page and "Bob" in page and "**Bob" not in page and "x^2" not in page


def test_render_pdf_long_grid_continues_on_later_pages():
    pages = render_pages([Grid([["k", "x"], *([f"row{index}", ""] for index in range(80))])])
    words = " ".join(pages).split()
    assert [word for word in words if word.startswith("row")] == [f"row{k}" for k in range(80)]
    assert len(pages) == 3 and "3 of 3" in pages[-1]


def test_render_pdf_section_that_does_not_fit_moves_whole():
    picture = Picture(lambda painter, rect: painter.drawRect(rect), aspect_ratio=1)
    first, second = render_pages([picture, Section([Heading("Later"), AnswerLines(12)])])
    assert "Later" not in first and "Later" in second


def test_layout_paragraph_formulas_neither_overlap_nor_overflow():
    lines = layout_text(r"😀 Take $x^2$ and $\frac{a}{b}$, then $y$ and $z$ again. " * 4, 220)
    assert sum(len(line.formulas) for line in lines) == 16
    for line in lines:
        edges = [edge for _, rect in line.formulas for edge in (rect.left(), rect.right())]
        assert [0, *edges, 220] == sorted([0, *edges, 220])


def test_formula_block_breaks_between_equations_first():
    first, second = r"a = \alpha x, \quad", r"b = \beta x_1 + \gamma x_2 + \delta x_3 + x^{4} x^{5}"
    formulas = typeset_formulas([second, f"{first} {second}"])
    width = FormulaBlock(formulas[second], 20, 1000).width
    block = FormulaBlock(formulas[f"{first} {second}"], 20, width + 1)
    assert (block.font_size, block.width) == (20, pytest.approx(width))


def test_layout_paragraph_wide_formula_wraps_at_full_size():
    lines = layout_text(r"$J = \theta_0 + \theta_1 x_1 + \theta_2 x_2 + \theta_3 x_3 + x^{9}$", 170)
    assert len(lines) > 1 and {line.math_scale for line in lines} == {1}
