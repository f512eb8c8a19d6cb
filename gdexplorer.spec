# pyinstaller gdexplorer.spec  builds dist/gdexplorer/: a directory, so that Qt stays replaceable.
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

ROOT = Path(SPECPATH)
sys.path.insert(0, str(ROOT))

from release import contents

analysis = Analysis(
    [str(ROOT / "main.py")],
    pathex=[str(ROOT)],
    # Panels and the Python interface are imported by name, when first needed.
    hiddenimports=collect_submodules("gdexplorer"),
    binaries=contents.find_system_libraries(),
    datas=[
        (str(ROOT / "resources"), "gdexplorer/resources"),
        (str(ROOT / "docs" / "*.md"), "gdexplorer/docs"),
        (str(ROOT / "docs" / "images" / "*.png"), "gdexplorer/docs/images"),
        *(file for name in ("ziamath", "ziafont", "latex2mathml") for file in collect_data_files(name)),
        *copy_metadata("gdexplorer", recursive=True),  # the licences and versions, for About
    ],
    excludes=contents.UNUSED_MODULES,
)
binaries, datas = contents.remove_unused_files(analysis.binaries, analysis.datas)
datas += contents.collect_license_files(binaries)
icon = contents.render_icon(ROOT / "resources" / "icons" / "gdexplorer.svg", Path(workpath))
modules = PYZ(analysis.pure)


def create_program(name, console):
    return EXE(
        modules,
        analysis.scripts,
        exclude_binaries=True,
        name=name,
        console=console,
        icon=None if sys.platform == "linux" else str(icon),
        upx=False,
    )


programs = [create_program("gdexplorer", console=sys.platform == "linux")]
if sys.platform == "win32":
    programs.append(create_program("gdexplorer-console", console=True))
directory = COLLECT(*programs, binaries, datas, name="gdexplorer", upx=False)
contents.finalize_bundle(Path(DISTPATH) / "gdexplorer", icon)

if sys.platform == "darwin":
    BUNDLE(
        directory,
        name="gdexplorer.app",
        icon=str(icon),
        version=version("gdexplorer"),
        info_plist={
            "CFBundleDocumentTypes": [
                {"CFBundleTypeExtensions": ["gdscene", "gdlesson"], "CFBundleTypeRole": "Editor"}
            ]
        },
    )
