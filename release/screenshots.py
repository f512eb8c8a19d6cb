"""The manual's screenshots. `python -m release.screenshots` writes them to docs/images."""

from pathlib import Path

from gdexplorer.scene.edits import EXAMPLES, OPENING_SCENE
from gdexplorer.scene.scene import RunSetup, Scene, View
from tests.benchmarks.driver import Driver

IMAGE_DIRECTORY = Path(__file__).parents[1] / "docs" / "images"
SCENES = {
    "window": OPENING_SCENE,
    "network": EXAMPLES["Spirals network"],
    "tutorial-diverged": OPENING_SCENE.with_every_run(step_size=0.06).with_options(iterations=20),
    "tutorial-race": Scene(
        function="(x-1)^2 + 5y^2",
        start=(-3.0, 2.0),
        iterations=200,
        runs=(RunSetup("gd", 0.02), RunSetup("momentum", 0.02)),
        view=View(panel="race"),
    ),
}


def main() -> None:
    """Show each scene at its last step, and save a picture of the window."""
    driver = Driver()
    for name, scene in SCENES.items():
        driver.load(scene)
        driver.wait(0.5)
        driver.wait_until_idle()
        driver.window.grab().save(str(IMAGE_DIRECTORY / f"{name}.png"))
    driver.close()


if __name__ == "__main__":
    main()
