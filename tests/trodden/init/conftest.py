import tomllib

import pytest


@pytest.fixture
def init(site):
    """Runs `init` on the given logs, and returns its output with the settings that it wrote."""
    site.config.unlink()

    def run(logs, *flags, status=0):
        for name, content in logs.items():
            (site.logs / name).parent.mkdir(parents=True, exist_ok=True)
            (site.logs / name).write_bytes(content.encode() if isinstance(content, str) else content)
        output = site.cli("init", *(site.logs / name for name in logs), *flags, status=status).output
        return output, tomllib.loads(site.config.read_text("utf-8")) if status == 0 else None

    return run
