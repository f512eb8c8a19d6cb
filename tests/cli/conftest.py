import json

import pytest

from gdexplorer.cli.main import main


@pytest.fixture
def run_command(capsys):
    def invoke(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return exit_info.value.code, captured.out, captured.err

    return invoke


@pytest.fixture
def run_json(run_command):
    def invoke(*arguments):
        status, out, err = run_command("run", *arguments, "--json")
        assert status == 0, err
        return json.loads(out, parse_constant=pytest.fail)

    return invoke
