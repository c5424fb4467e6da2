"""Whose a source file or an exception is. For the report, the command tells files apart by the same rules."""

import os
import sys
from _io import FileIO
from posix import listdir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType

_OWN_FOLDER = os.path.dirname(__file__)
_STANDARD_FOLDER = os.path.dirname(getattr(os, "__file__", None) or "<frozen") + os.sep
_FOLDER_FINDER = sys.modules["_frozen_importlib_external"].FileFinder
_FAULTS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
    OSError,
)

_read_folders: "set[str]" = set()
_listed_files: "set[str]" = set()


def is_users(file: str) -> bool:
    """Reads nothing, so that it can't fail. It knows the packages that read_listings has found."""
    return not (
        "-packages/" in file
        or file.startswith((_STANDARD_FOLDER, _OWN_FOLDER, "<frozen"))
        or file in _listed_files
    )


def is_culeaks(file: str) -> bool:
    return file.startswith(_OWN_FOLDER)


def _is_handler(outer: "FrameType", inner: "FrameType") -> bool:
    """A signal handler is given the frame that it interrupted."""
    for value in inner.f_locals.values():
        if value is outer or (type(value) is tuple and any(item is outer for item in value)):
            return True
    return False


def _is_audit_hook(frame: "FrameType") -> bool:
    """One is given an event's name and its arguments. What it refuses, it refuses to the look."""
    kinds = [type(value) for value in frame.f_locals.values()][:3]
    return (str, tuple) in zip(kinds, kinds[1:])


def is_programs(error: BaseException) -> bool:
    """Whether a signal handler or another thread raised it, so that the program must get it."""
    entry: TracebackType | None = error.__traceback__
    while entry and entry.tb_next:
        inner = entry.tb_next.tb_frame
        file = inner.f_code.co_filename
        if is_users(file) and _is_audit_hook(inner) and not _is_handler(entry.tb_frame, inner):
            return not isinstance(error, Exception)
        if is_users(file) or (not is_culeaks(file) and _is_handler(entry.tb_frame, inner)):
            return True
        entry = entry.tb_next
    return not isinstance(error, _FAULTS) or isinstance(error, TimeoutError)


def _read_folder(folder: str) -> None:
    for name in listdir(folder):
        if name.endswith(".dist-info") and "RECORD" in listdir(f"{folder}/{name}"):
            with FileIO(f"{folder}/{name}/RECORD") as listing:
                lines = listing.readall().decode(errors="surrogateescape").splitlines()
            files = (line.partition(",")[0] for line in lines)
            _listed_files.update(f"{folder.rstrip('/')}/{file}" for file in files if file.endswith(".py"))


def read_listings() -> None:
    """`pip install --target` fills any folder, so only its lists tell packages from the user's files."""
    for finder in list(sys.path_importer_cache.values()):
        # A finder spells its folder as the names of its modules' files do.
        folder = vars(finder)["path"] if type(finder) is _FOLDER_FINDER else None
        if folder is None or folder in _read_folders:
            continue
        _read_folders.add(folder)
        try:
            if is_users(f"{folder}/"):
                _read_folder(folder)
        except OSError as error:
            if is_programs(error):
                raise
