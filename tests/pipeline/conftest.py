import textwrap

import pytest

from phasegate.pipeline.file import load_plans


@pytest.fixture
def read(tmp_path):
    """The plan of a pipeline whose keys are this YAML."""

    def run(keys):
        (tmp_path / "p.yaml").write_text("pipelines:\n  build:\n" + textwrap.indent(textwrap.dedent(keys), "    "))
        return load_plans(tmp_path / "p.yaml", {})["build"]

    return run
