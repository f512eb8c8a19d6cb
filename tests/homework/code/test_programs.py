import pytest

import gdexplorer as gd
from tests.homework.code import correct_programs, further_programs, wrong_programs

PROGRAMS = correct_programs.PROGRAMS + wrong_programs.PROGRAMS + further_programs.PROGRAMS


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_check_course_program_is_graded_and_its_bug_named(program):
    result = gd.check(**program.make_arguments())
    assert result.mistakes == ([program.mistake] if program.mistake else []), result
    assert program.quote in result.explanation
    if program.wrong_parameters:
        assert result.wrong_parameters == program.wrong_parameters
