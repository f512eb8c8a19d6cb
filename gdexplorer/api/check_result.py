"""The `CheckResult` of the Python interface, which a notebook can display."""

from gdexplorer.analysis.run import Run
from gdexplorer.api.inline import format_named_values, format_runs_figure, format_table
from gdexplorer.cancellation import NEVER_CANCELLED
from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.errors import InputError
from gdexplorer.homework import result
from gdexplorer.homework.code.check import silence_student_code
from gdexplorer.homework.code.program import StudentCodeError


class CheckResult(result.CheckResult):
    """The result of `check`. A notebook displays the expected path, the student's, and a table."""

    def _repr_html_(self) -> str:
        rows: dict[str, object] = {
            "Result": self.headline,
            "Explanation": self.explanation,
            "Line": self.line,
            "First wrong step": self.first_wrong_step,
            "Wrong parameters": ", ".join(self.wrong_parameters),
            "Relative errors": format_named_values(self.parameter_errors),
        }
        runs = self._create_runs()
        table = format_table((heading, [value]) for heading, value in rows.items())
        return (format_runs_figure(runs) if runs else "") + table

    def _create_runs(self) -> list[Run]:
        """Return those of the two paths that can be computed."""
        runs = []
        for name, make_path in (("yours", self.make_path), ("expected", self.make_reference_path)):
            if not (self.problem and make_path):
                continue
            try:
                with silence_student_code():
                    points = self.problem.to_original_units(make_path(NEVER_CANCELLED))
                    trajectory = ImportedPath.from_points(name, points).evaluate(self.problem)
            except (InputError, StudentCodeError):
                continue
            runs.append(Run(trajectory, name=name))
        return runs


def make_displayable(plain: result.CheckResult) -> CheckResult:
    """Return a copy of `plain` that a notebook can display."""
    return CheckResult(**vars(plain))
