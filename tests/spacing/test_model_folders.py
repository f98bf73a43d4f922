import json
import shutil

import pytest

from hebspace_cli.runtime.folder import bundled_path, open_folder
from hebspace_cli.runtime.machine import usable_cores


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(bundled_path(), tmp_path / "model")


def refusal(hebspace, model):
    output = model.parent / "out.txt"
    done = hebspace("fix", "--model", model, "-o", output, stdin="שלוםעולם\n".encode(), ok=False)
    assert not output.exists()
    assert len(done.stderr.splitlines()) == 1
    return done.stderr


@pytest.mark.parametrize("name", sorted(open_folder(None).checksums))
def test_a_changed_byte_in_any_file_is_refused(hebspace, copy, name):
    data = bytearray((copy / name).read_bytes())
    data[len(data) // 2] ^= 1
    (copy / name).write_bytes(data)
    assert f"{name}: missing or damaged" in refusal(hebspace, copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "newer hebspace"),
        ({"kind": "other"}, "newer hebspace"),
        ({"threshold": "high"}, "damaged"),
        ({"threshold": 98}, "damaged"),
        ({"settings": {"layout": 1}}, "damaged"),
        ({"checksums": {}}, "damaged"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(hebspace, copy, change, cause):
    manifest = copy / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    assert cause in refusal(hebspace, copy)


def test_the_bundled_model_is_small_and_named(hebspace):
    assert sum(file.stat().st_size for file in bundled_path().iterdir()) <= 25_000_000
    assert b"model hebspace-web" in hebspace("--version").stdout


def test_a_container_quota_limits_the_cores(tmp_path):
    quota = tmp_path / "cpu.max"
    quota.write_text("50000 100000\n")
    assert usable_cores(quota) == 1
    quota.write_text("max 100000\n")
    assert usable_cores(quota) == usable_cores(tmp_path / "absent")
