"""Find the adb of an Android SDK, which Android Studio does not put on the PATH."""

import os
import shutil
from pathlib import Path


def find_adb() -> str | None:
    """The one on the PATH comes first, as in the user's own shell."""
    home = Path.home()
    named = [os.environ.get(variable) for variable in ("ANDROID_HOME", "ANDROID_SDK_ROOT")]
    windows = Path(os.environ.get("LOCALAPPDATA", home / "AppData/Local"), "Android/Sdk")
    sdks = [*map(Path, filter(None, named)), home / "Library/Android/sdk", home / "Android/Sdk", windows]
    folders = [*os.get_exec_path(), *(str(sdk / "platform-tools") for sdk in sdks)]
    return shutil.which("adb", path=os.pathsep.join(folders))
