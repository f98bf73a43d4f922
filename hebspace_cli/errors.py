"""The one error that users see."""

from importlib.util import find_spec


class HebspaceError(Exception):
    """A problem the user can mend. The message is one line: the file, the cause, the next step."""


def require_extra(extra: str, *modules: str) -> None:
    """Say what to install before an import fails halfway through a command."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise HebspaceError(
            f"this needs {', '.join(missing)}: in the hebspace checkout, "
            f'run pip install ".[{extra}]"'
        )


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".")
