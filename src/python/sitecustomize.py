"""Runs at the start of every Python under culeak, whatever its version, so it uses no recent syntax."""

import os
import sys


def _run_hidden_sitecustomize():  # type: ignore[no-untyped-def]
    """Runs the module of this name that Python would have found without culeak."""
    here = os.path.dirname(os.path.abspath(__file__))
    places = [(index, path) for index, path in enumerate(sys.path) if os.path.abspath(path) == here]
    for index, _ in reversed(places):
        del sys.path[index]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        sys.modules[__name__] = own
        # Only the absence of that very module is no error. Before Python 3.3 just the message tells.
        if getattr(error, "name", None) != __name__ and str(error) != "No module named " + __name__:
            raise
    finally:
        for index, path in places:
            sys.path.insert(index, path)


try:
    if sys.version_info[:2] >= (3, 9):  # noqa: UP036
        from culeak import _imports

        _imports.watch()
finally:
    _run_hidden_sitecustomize()  # type: ignore[no-untyped-call]
