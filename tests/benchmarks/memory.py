"""Benchmarks of the growth in memory, threads and widgets under long use."""

import gc
import threading

from gdexplorer.scene.edits import EXAMPLES
from gdexplorer.scene.scene import Scene
from tests.benchmarks.driver import Driver
from tests.benchmarks.measure import read_memory_megabytes, report_value


def main():
    driver = Driver()
    driver.window.controls.more_button.click()
    scenes = [
        EXAMPLES["Iris line"],
        Scene(function="himmelblau"),
        Scene(function="parabola"),
        EXAMPLES["XOR network"],
    ]

    def rerun(times):
        for number in range(times):
            if number % 25 == 0:
                driver.load(scenes[number // 25 % len(scenes)])
            driver.session.edit(
                driver.session.scene.with_every_run(step_size=0.001 + 1e-5 * number)
            )
            driver.wait_until_idle()
        gc.collect()
        return read_memory_megabytes(), threading.active_count(), len(driver.app.allWidgets())

    warm, used = rerun(400), rerun(2000)
    report_value("Memory added by 2,000 reruns, after the first 400", used[0] - warm[0], "MB", 20)
    report_value(f"Threads added ({used[1]} in all)", used[1] - warm[1], "", 2)
    report_value(f"Widgets added ({used[2]} in all)", used[2] - warm[2], "", 1)

    names = "sin", "cos", "atan", "tanh", "sigmoid"
    for number in range(500):
        a, b, c = number % 5, number // 5 % 5, number // 25 % 5
        polynomial = f"x^2 + y^{2 + 2 * (number // 125)}"
        driver.load(
            Scene(function=f"{polynomial} + {names[a]}(x) + {names[b]}(y) + {names[c]}(x*y)")
        )
    gc.collect()
    report_value(
        "Memory added by 500 different formulas", read_memory_megabytes() - used[0], "MB", 250
    )
    driver.close()
