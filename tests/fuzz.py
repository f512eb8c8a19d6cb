"""Fuzzers of the readers and of saved scenes: `python -m tests.fuzz SEED COUNT`."""

import faulthandler
import io
import json
import random
import re
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from gdexplorer.analysis.backpropagation.graph import build_computation_graph
from gdexplorer.analysis.backpropagation.passes import run_passes
from gdexplorer.cli.main import commands
from gdexplorer.data.options import ReadOptions
from gdexplorer.data.read import read_table
from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.errors import InputError
from gdexplorer.export.predictions import write_predictions
from gdexplorer.formula.typeset import render_svg
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.assignments.directory import KEY_NAME, write_assignment
from gdexplorer.homework.assignments.grading import grade_assignment
from gdexplorer.homework.assignments.roster import read_roster
from gdexplorer.homework.assignments.variants import extract_assigned_scene
from gdexplorer.homework.iterate_table import read_iterate_file
from gdexplorer.lessons.capture import add_page
from gdexplorer.lessons.draft import Draft
from gdexplorer.lessons.draft_checks import find_draft_errors
from gdexplorer.lessons.file import load_lesson, parse_lesson
from gdexplorer.paths import get_resource_path
from gdexplorer.problems.architecture import parse_hidden
from gdexplorer.scene.comparison import add_imported_path, describe_pinned
from gdexplorer.scene.file import load_scene, save_scene
from gdexplorer.scene.gradient_formulas import format_gradient_latex, format_partials_text
from gdexplorer.scene.notation import format_problem_latex
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.report import build_report
from gdexplorer.scene.scene import Scene
from gdexplorer.scene.stream import stream_scene
from tests.random_scenes import generate_scene

TIMEOUT_SECONDS, MAX_ADDRESS_SPACE_BYTES = 20, 4 * 2**30
FORMULAS = [
    *("(1 - x)^2 + 100(y - x^2)^2", "f(w, b) = |w - 1| + softplus(b) log10(w)", "x^x^x^x^y"),
    *("np.sqrt(x[0]**2 + 1e-2) * tan(x[1])", "9^9^9 x + min(x, y)/max(x, θ_0)", "x^(10^308)"),
    *("sin(" * 40 + "x*y" + ")" * 40, "*".join(f"(x + {n}y)" for n in range(60))),
]
RULES = ["v = 0.9v + g; x = x - step*v", "s = s + g^2\nx = x - step*g/(sqrt(s) + 1e-8)/t"]
FEATURES = ["sin(x1) + ln(bill_depth_mm)^2", "x1/(x2 - 18.7)", "exp(bill_length_mm) sex"]
ACTIVATIONS = ["z*tanh(softplus(z))", "max(z, 0.1z)", "sqrt(|z|) + ln(z)", "leaky-relu"]
NEW_ROWS = ["tag;island;bill_length_mm\n=a;Dream;40,5\n007;Biscoe;NA\nc;Mars;1 000\n"]
ROSTERS = ['Name;ID\n"Ng, Li";7\nZoë;8\nzoe;9\n../CON;10\n', "Ada Lovelace\n=1+1\n"]
ITERATES = [
    "step,x,y,loss\n0,1,1,2\n1,0.8,0.6,1\n2,0.7,0.4,0.65\n",
    "0: x = [1. 1.]\n1: x = [0.8 0.6]\n",
]
TABLES = [
    'Flats\n\n"area";rooms;kind;price\n51,5;2;a;1 200\n70;3;b;NA\n88,25;4;a;2 050\n30;1;b;900\n',
    "# x y\n1.5   2\n2.5   4e0\n-3    7\n4     8\n",
    ',a,b\n0,"1,234",yes\n1,"2,500",no\n2,17,yes\nTotal,3751,\n',
]
TOKENS = [
    *"()[]{}|^*/+-=.,;:\"'\\\t\n\r\0 #%$_²−é<",
    *("1e999", "1e-320", "-1", "0", "9" * 400, "nan", "null", "true", "[]", "{}", "\ufeff"),
    *("x", "y", "g", "exp(", "^9^9", "ln", "sum(", "__import__", "<b>", "10000001", "(" * 200),
]


def mutate_text(text, rng):
    """Return `text` with up to four tokens replaced, inserted, deleted or repeated."""
    tokens = re.findall(r"\d+\.?\d*|\w+|\W", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        index = rng.randrange(len(tokens))
        number_indexes = [position for position, token in enumerate(tokens) if token[:1].isdigit()]
        draw = rng.random()
        if draw < 0.35 and number_indexes:
            tokens[rng.choice(number_indexes)] = rng.choice(["0", "1e300", "1e-300", "7", "2000"])
        elif draw < 0.6:
            tokens[index] = rng.choice([*TOKENS, "", rng.choice(tokens)])
        elif draw < 0.8:
            tokens.insert(index, rng.choice(TOKENS))
        else:
            tokens[index:index] = tokens[index : index + rng.randint(1, 8)] * rng.choice(
                [1, 3, 200]
            )
    return "".join(tokens)


def create_readers(file):
    """Map each reader's name to valid samples and a function from text to a Scene."""

    def read_through_file(read):
        return lambda text: (file.write_text(text, "utf-8"), read(file))[1]

    def predict_file(path):
        scene = Scene(data="penguins", x=("island", "bill_length_mm"), y="sex", iterations=5)
        table = read_table(path, ReadOptions(keeps_source_cells=True))
        write_predictions(path.with_suffix(".csv"), make_plan(scene).execute()[0], table)
        return scene

    def assign_roster(path):
        scene = extract_assigned_scene(make_plan(Scene("x^2 + y^2", iterations=3)), 0)
        with tempfile.TemporaryDirectory() as directory:
            write_assignment(Path(directory), scene, read_roster(path)[:8], lambda *_: b"")
            list(grade_assignment(Path(directory), [path]))
        return scene

    def import_iterates(path):
        plan = make_plan(Scene("x^2 + y^2", iterations=3))
        table = read_iterate_file(Assignment(plan.problem, plan.starts[0], plan.configs[0]), path)
        return add_imported_path(plan.scene, ImportedPath.from_points(path.stem, table.points))

    def grade_with_key(text):
        key.write_text(text, "utf-8")
        list(grade_assignment(key.parent, [submission]))
        return assigned

    def edit_lesson(text):
        draft = Draft.from_source(text, "input")
        draft = add_page(draft, 0, Scene("x^2"), ["landscape"]).with_values(-1, {"say": "$x$"})
        find_draft_errors(draft)
        return parse_lesson(draft.source, "input").pages[-1].scene

    assigned = extract_assigned_scene(make_plan(Scene("x^2 + y^2", iterations=3)), 0)
    key, submission = file.with_name("assignment") / KEY_NAME, file.with_name("ada.csv")
    write_assignment(key.parent, assigned, ["Ada", "Zoë"], lambda *_: b"")
    submission.write_text(ITERATES[0])
    penguins = Scene(data="penguins", x=("bill_length_mm", "bill_depth_mm", "sex"), y="body_mass_g")
    network = Scene(data="iris", x=("1", "3"), y="species", model="network", iterations=5)
    scene = Path(__file__).with_name("scene") / "format-1.gdscene"
    lessons = sorted(get_resource_path("lessons").glob("*.gdlesson"))
    return {
        "formula": (FORMULAS, lambda text: Scene(function=text)),
        "rule": (RULES, lambda text: Scene(function="beale").with_every_run(optimizer=text)),
        "activation": (ACTIVATIONS, lambda text: replace(network, activation=text)),
        "hidden": (["8,8,4", "(3, 2)"], lambda text: replace(network, hidden=parse_hidden(text))),
        "init": (["normal:std=0.1", "he"], lambda text: replace(network, init=text)),
        "bounds": (["-1:1,0:", "0,5:1e3; :"], lambda text: Scene(function="beale", bounds=text)),
        "table": (TABLES, read_through_file(lambda path: Scene(data=read_table(path)))),
        "feature": (FEATURES, lambda text: replace(penguins, features=(text,))),
        "new rows": (NEW_ROWS, read_through_file(predict_file)),
        "format-2 scene": (
            [each.read_text("utf-8") for each in sorted(scene.parent.glob("format-2*.gdscene"))],
            read_through_file(load_scene),
        ),
        "iterates": (ITERATES, read_through_file(import_iterates)),
        "key": ([key.read_text("utf-8")], grade_with_key),
        "roster": (ROSTERS, read_through_file(assign_roster)),
        "scene": ([scene.read_text("utf-8")], read_through_file(load_scene)),
        "lesson draft": ([lesson.read_text("utf-8") for lesson in lessons[:6]], edit_lesson),
        "lesson": (
            [lesson.read_text("utf-8") for lesson in lessons],
            read_through_file(lambda path: load_lesson(path).pages[-1].scene),
        ),
    }


def explain_gradient(plan):
    """Derive the gradient's formulas, and run both passes of the computation graph."""
    format_gradient_latex(plan.problem)
    format_partials_text(plan.problem)
    run_passes(build_computation_graph(plan.problem), plan.starts[0])


def fuzz_readers(seed, count, directory):
    """Return the counts of accepted and rejected inputs by reader, and the failures."""
    rng, counts, failures = random.Random(seed), Counter(), []
    for name, (samples, read) in create_readers(Path(directory, "input.txt")).items():
        for _ in range(count):
            text, start_time = mutate_text(rng.choice(samples), rng), time.monotonic()
            faulthandler.dump_traceback_later(5 * TIMEOUT_SECONDS, exit=True, file=sys.__stderr__)
            try:
                scene = read(text)
                *_, last = stream_scene(replace(scene, iterations=min(scene.iterations or 50, 50)))
                render_svg(format_problem_latex(last.plan.problem))
                explain_gradient(last.plan)
                counts[f"{name} accepted"] += 1
            except InputError:
                counts[f"{name} rejected"] += 1
            except Exception:
                failures.append(f"{name} {text[:3000]!r}\n{traceback.format_exc()}")
            if time.monotonic() - start_time > TIMEOUT_SECONDS:
                failures.append(f"{name} {text[:3000]!r} timed out")
    faulthandler.cancel_dump_traceback_later()
    return counts, failures


def run_command(*arguments):
    """Return the standard output of `gdexplorer ARGUMENTS`."""
    with redirect_stdout(io.StringIO()) as output:
        commands.main([str(argument) for argument in arguments], standalone_mode=False)
    return output.getvalue()


def check_round_trip(scene, directory):
    """Assert that `scene` gives the same runs from its file, a resaved file and a lesson."""
    plan, first, second = make_plan(scene), directory / "1.gdscene", directory / "2.gdscene"
    runs = plan.execute()
    expected = json.loads(json.dumps(build_report(plan, runs)))["runs"]
    save_scene(scene, first)
    for arguments in ([first, "--save", second], [second]):
        actual = json.loads(run_command("run", *arguments, "--json"))["runs"]
        for actual_run, expected_run in zip(actual, expected, strict=True):
            differences = {
                k: (v, actual_run[k]) for k, v in expected_run.items() if v != actual_run[k]
            }
            assert not differences, differences
    assert load_scene(second).view == scene.view
    page_scene = parse_lesson(add_page(Draft(), 0, scene, ["landscape"]).source, "a").pages[0].scene
    page_losses = [run.losses for run in make_plan(page_scene).execute()]
    np.testing.assert_equal(page_losses, [run.losses for run in runs])
    if scene.pinned:
        describe_pinned(make_plan(scene.pinned), plan.resolved)
    for arguments in (
        ["run"],
        ["gradient"],
        *(["export", "--to", directory / name] for name in ("run.csv", "run.py")),
    ):
        with suppress(InputError):
            run_command(*arguments, first)


def fuzz_scenes(seed, count, directory):
    """Return the failures of `check_round_trip` on `count` random combinations of settings."""
    rng, failures = random.Random(seed), []
    for _ in range(count):
        scene = generate_scene(rng)
        try:
            check_round_trip(scene, Path(directory))
        except Exception:
            failures.append(f"{scene}\n{traceback.format_exc()}")
    return failures


if __name__ == "__main__":
    import resource as limits

    limits.setrlimit(limits.RLIMIT_AS, (MAX_ADDRESS_SPACE_BYTES, MAX_ADDRESS_SPACE_BYTES))
    with tempfile.TemporaryDirectory() as scratch:
        counts, failures = fuzz_readers(int(sys.argv[1]), int(sys.argv[2]), scratch)
        failures += fuzz_scenes(int(sys.argv[1]), int(sys.argv[2]), scratch)
    print(*failures, dict(counts), f"{len(failures)} failures", sep="\n\n")
    sys.exit(bool(failures))
