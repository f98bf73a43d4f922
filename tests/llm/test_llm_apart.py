import re
from pathlib import Path

import hebspace_cli

PACKAGE = Path(hebspace_cli.__file__).parent
LLM_IMPORT = re.compile(r"^\s*(from|import) .*\bllm\b", re.MULTILINE)


def test_only_the_llm_command_imports_the_llm_package():
    importers = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if path.parent.name != "llm" and LLM_IMPORT.search(path.read_text("utf-8"))
    }
    assert importers == {"cli/llm.py"}
