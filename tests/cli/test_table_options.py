import json

import pytest
from click.testing import CliRunner

from gdexplorer.cli.main import commands, main

# The rows below the header lie on y = 1 + 2x, except line 5.
TABLE = "Опыт\nимя;x;y\nа;1.000;2001\nб;2.000;4001\nв;7;7\nг;500;1001\nTotal;3.000;6001\n"
OPTIONS = ["--encoding", "cp1251", "--header-row", "2", "--skip-rows", "5", "--decimal", ","]


@pytest.fixture
def table_path(tmp_path):
    path = tmp_path / "lab.csv"
    path.write_text(TABLE, encoding="cp1251")
    return str(path)


def test_run_read_options_give_fit_and_notes(table_path):
    arguments = ["run", table_path, *OPTIONS, "--keep-rows", "7"]
    report = json.loads(CliRunner().invoke(commands, [*arguments, "--json"]).stdout)
    assert report["rows_used"] == 4
    assert list(report["runs"][0]["parameters"].values()) == pytest.approx([1, 2], rel=1e-6)
    output = CliRunner().invoke(commands, arguments).stdout
    for fragment in ("cp1251", "line 1 above", "line 5 as requested", "thousands"):
        assert fragment in " ".join(report["notes"])
        assert fragment in output


def test_run_ambiguous_row_exits_with_options_to_use(table_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", table_path, *OPTIONS])
    assert "--keep-rows 7" in capsys.readouterr().err


def test_run_read_option_without_table_file_exits_with_error(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "--data", "iris", "--skip-rows", "3"])
    assert "--skip-rows applies only to a table file" in capsys.readouterr().err
