import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_resolve(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.is_file(), file
        assert not anchor or anchor in find_anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("README.md", "converged"),
        ("docs/python.md", "converged"),
        ("docs/how-to-fix-training.md", "symmetric-initialization"),
        ("docs/how-to-import-a-path.md", "converged"),
        ("docs/how-to-predict.md", "[140.]"),
        ("docs/landscape.md", "(256, 256)"),
        ("docs/checking-code.md", "Mistake: sum-not-mean"),
    ],
)
def test_python_example_prints_expected_output(page, expected, capsys):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    exec(example, {})
    assert expected in capsys.readouterr().out
