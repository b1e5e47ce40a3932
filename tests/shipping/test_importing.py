import json
import os
import subprocess
import sys
from pathlib import Path


def test_importing_every_public_name_changes_no_global_state():
    # A setting that this process already has would hide an attempt to give it a default.
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("TF_", "KERAS_", "NO_GCE"))}
    script = Path(__file__).with_name("global_state.py")
    before, after = json.loads(subprocess.check_output([sys.executable, script], env=plain))
    assert after == before
    assert before["tensorflow started"] == "False"
