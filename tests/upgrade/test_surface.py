"""A public name never goes. Under another logical id, CloudFormation would replace the resource."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_no_public_name_has_gone():
    env = os.environ | {"CDK_VALIDATION": "false"}
    listed = subprocess.run([sys.executable, "-P", HERE / "surface.py"], env=env, capture_output=True, text=True)
    assert listed.returncode == 0, listed.stderr
    promised = set((HERE / "surface.txt").read_text().splitlines())
    assert "resource PhaseGateTable AWS::DynamoDB::Table" in promised
    assert sorted(promised - set(listed.stdout.splitlines())) == []
