"""Print pip constraints that hold each dependency at the lower bound in pyproject.toml."""

import tomllib
from pathlib import Path

text = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
project = tomllib.loads(text)["project"]
for requirement in (*project["dependencies"], *project["optional-dependencies"]["parquet"]):
    if ">=" not in requirement:
        raise SystemExit(f"{requirement} has no lower bound")
    print(requirement.replace(">=", "==", 1))
