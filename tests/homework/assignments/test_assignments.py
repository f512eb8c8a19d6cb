import csv
from dataclasses import replace

import numpy as np
import pytest

from gdexplorer.errors import InputError
from gdexplorer.homework.assignments.directory import write_assignment
from gdexplorer.homework.assignments.grading import grade_assignment
from gdexplorer.homework.assignments.roster import name_students
from gdexplorer.homework.assignments.variants import extract_assigned_scene, generate_variants
from gdexplorer.homework.gradebook import write_gradebook
from gdexplorer.homework.submissions import collect_files, summarize_grades
from gdexplorer.scene.defaults import DefaultsPolicy
from gdexplorer.scene.file import load_scene
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

BOWL = Scene("(x-1)^2 + 5y^2", start=(4.0, 3.0), iterations=10).with_every_run(step_size=0.05)
STUDENTS = name_students([f"Student {number}" for number in range(25)])


def resolve_scene(scene):
    return extract_assigned_scene(make_plan(scene, DefaultsPolicy.PLAIN), 0)


def assign(directory, names, scene=BOWL):
    return write_assignment(directory, resolve_scene(scene), names, lambda *_: b"%PDF")


def compute_path(start, step_size=0.05):
    """Return the iterates on BOWL in closed form."""
    factors = (1 - step_size * np.array([2, 10])) ** np.arange(11)[:, None]
    return [1, 0] + (np.array(start) - [1, 0]) * factors


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_generate_variants_same_name_gives_same_start_in_any_roster():
    starts = [each.scene.start for each in generate_variants(resolve_scene(BOWL), STUDENTS)]
    assert len({*starts, BOWL.start}) == len(STUDENTS) + 1
    assert np.array_equal(np.round(starts, 2), starts)
    (alone,) = generate_variants(resolve_scene(BOWL), STUDENTS[3:4])
    assert alone.scene.start == starts[3]
    (reseeded,) = generate_variants(resolve_scene(replace(BOWL, seed=1)), STUDENTS[3:4])
    assert reseeded.scene.start != starts[3]


def test_generate_variants_near_divergence_keeps_only_converging_starts():
    # On x^4 with this step size, descent diverges exactly if |x| > sqrt(1 / (2·0.1)) = 2.236.
    scene = Scene("x^4", start=(2.2,), iterations=50).with_every_run(step_size=0.1)
    for variant in generate_variants(resolve_scene(scene), STUDENTS):
        assert abs(variant.scene.start[0]) < 5**0.5


def test_generate_variants_synthetic_data_differs_and_stays_stable():
    scene = Scene(data="noisy-line", start=(0.0, 0.0), iterations=30).with_every_run(step_size=0.09)
    columns = []
    for variant in generate_variants(resolve_scene(scene), STUDENTS):
        columns.append(x := make_plan(variant.scene).problem.fit.x[:, 0])
        hessian = 2 * np.array([[1, x.mean()], [x.mean(), (x**2).mean()]])
        assert 0.09 * np.linalg.eigvalsh(hessian)[-1] < 2
    assert len(np.unique(columns, axis=0)) == len(STUDENTS)


@pytest.mark.parametrize(
    "scene",
    [
        Scene("x^2 - y^2 + y^4", start=(1.0, 0.0), iterations=400).with_every_run(step_size=0.1),
        Scene("x^2", start=(1.0,), iterations=30).with_every_run(step_size=1.2),
        Scene("x - ln(x)", start=(0.2,), iterations=200).with_every_run(step_size=0.2),
        replace(BOWL, bounds=((2.0, 4.0), (None, 3.0))),
        Scene(data="penguins", standardize=True, iterations=8).with_every_run(step_size=0.1),
    ],
    ids=["saddle", "divergent", "domain", "bounds", "standardized"],
)
def test_generate_variants_special_run_keeps_its_outcome(scene):
    (original,) = make_plan(scene, DefaultsPolicy.PLAIN).execute()
    variants = list(generate_variants(resolve_scene(scene), STUDENTS[:6]))
    assert {make_plan(each.scene).execute()[0].outcome for each in variants} == {original.outcome}


def test_extract_assigned_scene_random_run_raises_input_error():
    with pytest.raises(InputError, match="cannot reproduce"):
        resolve_scene(replace(BOWL, noise=0.1))


def test_write_assignment_hostile_names_stay_inside_and_stay_text(tmp_path):
    names = ["../escape", "=SUM(A1)", "Ada", "ADA", "key", "007"]
    assign(tmp_path / "out", names)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len({path.name.casefold() for path in (tmp_path / "out").iterdir()}) == 13
    key = read_csv(tmp_path / "out" / "key.csv")
    assert [row["student"] for row in key] == ["../escape", "'=SUM(A1)", *names[2:5], "'007"]
    for row in key:
        scene = load_scene(tmp_path / "out" / row["scene"].removeprefix("'"))
        final_point = [float(row["final x"]), float(row["final y"])]
        assert final_point == pytest.approx(compute_path(scene.start)[-1])
        assert scene.view.hide_results
    assert [grade.student for grade in grade_assignment(tmp_path / "out", [])] == names


@pytest.mark.parametrize("scene", [BOWL, Scene(data="noisy-line", iterations=5)], ids=["f", "fit"])
def test_write_assignment_again_only_adds_students(scene, tmp_path):
    assign(tmp_path, ["Ada", "Ben"], scene)
    before = (tmp_path / "Ada.gdscene").read_bytes()
    assign(tmp_path, ["Ada", "Ben", "Cy"], scene)
    for names, other in ((["Ada", "Ben", "Cy"], replace(scene, iterations=7)), (["Di"], scene)):
        with pytest.raises(InputError, match="nothing was written"):
            assign(tmp_path, names, other)
    assert (tmp_path / "Ada.gdscene").read_bytes() == before
    assert len(read_csv(tmp_path / "key.csv")) == 3 and not (tmp_path / "Di.pdf").exists()


@pytest.mark.parametrize("name", ["ada.PDF", "key.csv"])
def test_write_assignment_foreign_file_is_not_replaced(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        assign(tmp_path, ["Ada"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_grade_assignment_class_gets_partial_credit_and_gradebook(tmp_path):
    names = ["Right", "Late slip", "Typo", "Half", "Sign", "Copy", "Binary", "Absent"]
    paths = {v.student.name: compute_path(v.scene.start) for v in assign(tmp_path / "out", names)}
    paths["Late slip"][8:] += 0.1
    paths["Typo"][2, 0] += 1
    paths["Half"] = paths["Half"][:6]
    paths["Sign"] = compute_path(paths["Sign"][0], -0.05)
    paths["Copy"] = paths["Stranger"] = paths["Right"]
    del paths["Absent"]
    (tmp_path / "in").mkdir()
    for name, path in paths.items():
        np.savetxt(tmp_path / "in" / f"{name.lower()}_hw1.csv", path, "%.5f", ",")
    (tmp_path / "in" / "binary_hw1.csv").write_bytes(bytes(range(256)))
    grades = list(grade_assignment(tmp_path / "out", collect_files([tmp_path / "in"])))
    write_gradebook(tmp_path / "grades.csv", grades)
    rows = read_csv(tmp_path / "grades.csv")
    assert [(row["student"], row["result"], row["score"]) for row in rows] == [
        ("Right", "correct", "1.0"),
        ("Late slip", "wrong", "0.7"),
        ("Typo", "wrong", "0.9"),
        ("Half", "wrong", "0.5"),
        ("Sign", "wrong", "0.0"),
        ("Copy", "wrong", "0.0"),
        ("Binary", "not checked", "0.0"),
        ("Absent", "missing", "0.0"),
        ("", "unmatched", ""),
    ]
    assert rows[-1]["file"] == "stranger_hw1.csv" and "Step 8" in rows[1]["explanation"]
    assert summarize_grades(grades) == "1 of 8 correct, 1 not checked, 1 missing, 1 unmatched"
    for name in ("out/key.csv", "out/Absent.gdscene", "in/right_hw1.csv"):
        with pytest.raises(InputError, match="Choose another name"):
            write_gradebook(tmp_path / name, grades)


def test_grade_assignment_key_that_leaves_the_directory_is_rejected(tmp_path):
    (tmp_path / "key.csv").write_text("student,scene\nAda,../Ada.gdscene\n")
    with pytest.raises(InputError, match="not an assignment's key"):
        list(grade_assignment(tmp_path, []))
